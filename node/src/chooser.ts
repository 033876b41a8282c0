/** Passes a request to Rust and reads its decision, sending only what differs from the last one. */

import { armsJson, Catalog } from "./catalog.js";
import { COUNT, Decision, type Description, IS_DESCRIBED_ANEW } from "./decision.js";
import { isVector, plain, record, toJson } from "./json.js";
import { type Held, invalid, native, type Offer } from "./native.js";
import type { Arms, ByArm, Features, Id } from "./types.js";

/** What to choose from, and for whom. */
export interface Request {
  /** Without these, all of the server's catalog. */
  arms?: Arms | Catalog;
  /** What is known of the visitor or the page. */
  context?: Features;
  /** A visitor's id, which keeps that visitor in one group. */
  unit?: Id;
  /** How many slots to fill. */
  k?: number;
  /** The arm to serve to the held-out group, and while there is no pool. By default, the first. */
  baseline?: Id;
  /** Whether the decision counts only once `activate` says that it was shown. */
  defer?: boolean;
  /** What a success is worth, for every arm. */
  values?: ByArm;
  /** Bounds on the probabilities of some arms. */
  minShare?: ByArm;
  maxShare?: ByArm;
}

const WHOLE_CATALOG = native.newOffer();

/** The fields that hold a number for each arm. */
const RULES = ["values", "minShare", "maxShare"] as const;

export class Chooser {
  readonly #client: Held;
  readonly #offer = native.newOffer();
  #offerJson = "";
  #names: string[] = [];
  #description: Description = { arms: [] };
  #shared = new Float64Array(256);

  constructor(client: Held) {
    this.#client = client;
  }

  choose(request: Request): Decision {
    if (typeof request !== "object" || request === null || Array.isArray(request)) {
      throw invalid("choose takes one object, such as { arms, context }");
    }
    const [client, offer] = [this.#client, this.#offerOf(request.arms)];
    const rest = { ...request, arms: undefined, context: this.#share(request.context) };
    const id =
      request.values || request.minShare || request.maxShare
        ? this.#chooseByRules(offer, rest)
        : native.choose(client, offer, this.#shared, toJson(rest));
    if (this.#reserve(this.#shared[COUNT])) native.writeLast(client, this.#shared);
    if (this.#shared[IS_DESCRIBED_ANEW]) {
      this.#description = JSON.parse(native.describeLast(client));
    }
    return new Decision(id, this.#description, this.#shared);
  }

  #chooseByRules(offer: Offer, rest: Request): string {
    const rules: Record<string, ByArm> = {};
    for (const name of RULES) {
      if (rest[name]) rules[name] = record(name, rest[name]);
      rest[name] = undefined;
    }
    return native.choose(this.#client, offer, this.#shared, toJson(rest), toJson(rules));
  }

  #offerOf(arms: Request["arms"]): Offer {
    if (arms instanceof Catalog) return arms.offer;
    if (arms === undefined || arms === null) return WHOLE_CATALOG;
    const json = armsJson(arms);
    if (json !== this.#offerJson) {
      native.setOffer(this.#offer, json);
      this.#offerJson = json;
    }
    return this.#offer;
  }

  /** Whether the shared array had to grow. */
  #reserve(count: number): boolean {
    if (count <= this.#shared.length) return false;
    const larger = new Float64Array(2 * count);
    larger.set(this.#shared);
    this.#shared = larger;
    return true;
  }

  /** Puts a context's numbers and vectors in the shared array, and returns its other features. */
  #share(given: Features | undefined): Features {
    const context = record("context", given ?? {});
    const names: string[] = [];
    const others: Record<string, unknown> = {};
    let end = 0;
    for (const name of Object.keys(context)) {
      const value = context[name];
      if (typeof value === "number") {
        this.#reserve(end + 2);
        this.#shared[end++] = 0;
        this.#shared[end++] = value;
        names.push(name);
      } else if (typeof value === "object" && isVector(value)) {
        this.#reserve(end + 1 + value.length);
        this.#shared[end++] = value.length;
        this.#shared.set(value, end);
        end += value.length;
        names.push(name);
      } else {
        others[name] = plain(value);
      }
    }
    const last = this.#names;
    if (names.length !== last.length || names.some((name, at) => name !== last[at])) {
      native.setNames(this.#client, toJson(names));
      this.#names = names;
    }
    return others as Features;
  }
}
