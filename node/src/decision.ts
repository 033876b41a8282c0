import { inspect } from "node:util";

/** What the decisions among one list of arms have in common. */
export interface Description {
  arms: readonly string[];
}

/** One place in a ranking. */
export interface Slot {
  /** The id of the arm to show here. */
  arm: string;
  /** The exact probability that this arm had of getting this slot. */
  propensity: number;
  /** That probability for every arm. */
  probabilities: Record<string, number>;
}

/** The places of a decision's numbers, as `crates/pgts-node/src/answer.rs` writes them. */
export const COUNT = 0;
export const IS_DESCRIBED_ANEW = 1;
const [VERSION, TIME, IS_HELD_OUT, SLOTS, HEAD] = [2, 3, 4, 5, 6];

/** What was chosen, and with which probabilities. */
export class Decision {
  /** Send the reward to this. */
  readonly id: string;
  /** The id of the arm to show, in the first slot. */
  readonly arm: string;
  /** The exact probability that this arm had of being chosen. */
  readonly propensity: number;
  /** `baseline` if the visitor is held out. */
  readonly group: "bandit" | "baseline";
  /** The version of the pool that decided. */
  readonly modelVersion: number;
  /** When it was made, in seconds since 1970. */
  readonly time: number;
  readonly #description: Description;
  readonly #numbers: number[];

  /** @internal */
  constructor(id: string, description: Description, shared: Float64Array) {
    const numbers = new Array<number>(shared[COUNT]);
    for (let at = 0; at < numbers.length; at++) numbers[at] = shared[at];
    this.id = id;
    this.arm = description.arms[numbers[HEAD]];
    this.propensity = numbers[HEAD + 1];
    this.group = numbers[IS_HELD_OUT] ? "baseline" : "bandit";
    this.modelVersion = numbers[VERSION];
    this.time = numbers[TIME];
    this.#description = description;
    this.#numbers = numbers;
  }

  /** The ids of the arms that were on offer. */
  get arms(): string[] {
    return [...this.#description.arms];
  }

  /** Every arm's probability of being chosen for the first slot. */
  get probabilities(): Record<string, number> {
    return this.#slot(0).probabilities;
  }

  /** The slots, best first. There is one unless `k` asked for more. */
  get ranking(): Slot[] {
    return Array.from({ length: this.#numbers[SLOTS] }, (_, place) => this.#slot(place));
  }

  #slot(place: number): Slot {
    const [{ arms }, numbers] = [this.#description, this.#numbers];
    const start = HEAD + place * (2 + arms.length);
    return {
      arm: arms[numbers[start]],
      propensity: numbers[start + 1],
      probabilities: Object.fromEntries(arms.map((arm, at) => [arm, numbers[start + 2 + at]])),
    };
  }

  toJSON() {
    const { id, arm, propensity, probabilities, ranking, group, modelVersion, time } = this;
    return { id, arm, propensity, probabilities, ranking, group, modelVersion, time };
  }

  /** @internal */
  [inspect.custom]() {
    return this.toJSON();
  }
}
