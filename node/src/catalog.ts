import { camelCased, finite, plainFeatures, record, toJson } from "./json.js";
import { invalid, native, type Offer } from "./native.js";
import type { Arm, Arms, Id } from "./types.js";

function listed(arms: Arms): readonly (Id | Arm)[] {
  if (Array.isArray(arms)) return arms;
  if (arms instanceof Set) return [...arms];
  const entries = Object.entries(record("arms", arms as Record<string, Arm["features"]>));
  return entries.map(([id, features]) => ({ id, features: features ?? {} }));
}

const SPELLINGS = new Map([
  ["minShare", "min_share"],
  ["maxShare", "max_share"],
]);

function sent(arm: Id | Arm): unknown {
  if (typeof arm !== "object" || arm === null) return arm;
  const fields: Record<string, unknown> = {};
  for (const name of Object.keys(arm) as (keyof Arm)[]) {
    fields[SPELLINGS.get(name) ?? name] =
      name === "features" ? arm.features && plainFeatures(arm.features) : finite(name, arm[name]);
  }
  return fields;
}

/** @internal */
export function armsJson(arms: Arms): string {
  return toJson({ arms: listed(arms).map(sent) });
}

/** @internal */
export function factorsJson(factors: Readonly<Record<string, Arms>>): string {
  const entries = Object.entries(record("factors", factors));
  const all = entries.map(([name, options]) => [name, listed(options).map(sent)]);
  return toJson({ factors: Object.fromEntries(all) });
}

/** @internal An arm as the server spells it. */
export function received(arm: object): Arm {
  return camelCased(arm);
}

/** Arms that are read and checked once. Offering it costs less than offering a list each time. */
export class Catalog {
  /** A copy of the arms, in the order given. */
  readonly arms: readonly Arm[];
  /** @internal */
  readonly offer: Offer = native.newOffer();
  #byId: Map<string, Arm> | undefined;

  constructor(arms: Arms) {
    const json = armsJson(arms);
    native.setOffer(this.offer, json);
    const whole = (arm: string | number | object) =>
      typeof arm === "object" ? received(arm) : { id: arm };
    this.arms = JSON.parse(json).arms.map(whole);
  }

  /** The arm with this id. */
  get(id: Id): Arm | undefined {
    this.#byId ??= new Map(this.arms.map((arm) => [String(arm.id), arm]));
    return this.#byId.get(String(id));
  }

  /** The arms with these ids, in that order. An id that is unknown or repeated is an error. */
  select(ids: Iterable<Id>): Catalog {
    const known = (id: Id) => {
      const arm = this.get(id);
      if (!arm) throw invalid(`arm "${id}" is not in the catalog`);
      return arm;
    };
    return new Catalog(Array.from(ids, known));
  }
}
