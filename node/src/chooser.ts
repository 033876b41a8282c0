/** Passes a request to Rust and reads its decision, sending only what differs from the last one. */

import { armsJson, Catalog, factorsJson } from "./catalog.js";
import { COUNT, Decision, HAS_EXTRAS, HAS_NEW_ARMS } from "./decision.js";
import { isVector, plain, record, toJson } from "./json.js";
import { Memo } from "./memo.js";
import { type Held, invalid, native, type Offer } from "./native.js";
import type { Arms, ByArm, Features, Id } from "./types.js";

/** What to choose from, and for whom. */
export interface Request {
  /** Without these, all of the server's catalog. */
  arms?: Arms | Catalog;
  /** In place of `arms`, a layout: the options for each factor of a page. */
  factors?: Readonly<Record<string, Arms>>;
  /** What is known of the visitor or the page. */
  context?: Features;
  /** A visitor's id, which keeps that visitor in one group and, if the bandit is sticky, on one arm. */
  unit?: Id;
  /** How many slots to fill. */
  k?: number;
  /** A feature of the arms that no two slots may share. */
  distinct?: string;
  /**
   * What to serve to the held-out group, and while there is no pool: an arm, a ranking, or an option
   * for each factor. By default, the first.
   */
  baseline?: Id | readonly Id[] | Readonly<Record<string, Id>>;
  /** Whether the decision counts only once `activate` says that it was shown. */
  defer?: boolean;
  /** What a success is worth, for every arm. */
  values?: ByArm;
  /** The known costs of some arms. */
  prices?: ByArm;
  /** Bounds on the probabilities of some arms. */
  minShare?: ByArm;
  maxShare?: ByArm;
}

const WHOLE_CATALOG = native.newOffer();

/** The fields that hold a number for each arm. */
const RULES = new Set(["values", "prices", "minShare", "maxShare"]);

export class Chooser {
  readonly #client: Held;
  readonly #offer = native.newOffer();
  readonly #offered = new Memo();
  #names: string[] = [];
  #arms: string[] = [];
  #shared = new Float64Array(256);

  constructor(client: Held) {
    this.#client = client;
  }

  choose(request: Request): Decision {
    if (typeof request !== "object" || request === null || Array.isArray(request)) {
      throw invalid("choose takes one object, such as { arms, context }");
    }
    const [client, offer] = [this.#client, this.#offerOf(request)];
    const sent: Record<string, unknown> = {};
    let rules: Record<string, ByArm> | undefined;
    for (const name of Object.keys(request)) {
      const value = request[name as keyof Request];
      if (name === "arms" || name === "factors" || name === "context" || value == null) continue;
      if (RULES.has(name)) rules = { ...rules, [name]: record(name, value as ByArm) };
      else sent[name] = value;
    }
    sent.context = this.#share(request.context);
    const id = rules
      ? native.choose(client, offer, this.#shared, toJson(sent), toJson(rules))
      : native.choose(client, offer, this.#shared, toJson(sent));
    if (this.#reserve(this.#shared[COUNT])) native.writeLast(client, this.#shared);
    if (this.#shared[HAS_NEW_ARMS]) this.#arms = JSON.parse(native.lastArms(client));
    const extras = this.#shared[HAS_EXTRAS] ? JSON.parse(native.lastExtras(client)) : undefined;
    return new Decision(id, this.#arms, this.#shared, extras);
  }

  #offerOf({ arms, factors }: Request): Offer {
    if (arms && factors) throw invalid("give `arms` or `factors`, but not both");
    if (arms instanceof Catalog) return arms.offer;
    if (arms == null && factors == null) return WHOLE_CATALOG;
    if (this.#offered.hasChanged([arms, factors])) {
      try {
        native.setOffer(this.#offer, factors ? factorsJson(factors) : armsJson(arms as Arms));
      } catch (cause) {
        this.#offered.forget();
        throw cause;
      }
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
