import { inspect } from "node:util";

/** One place in a ranking. */
export interface Slot {
  /** The id of the arm to show here. */
  arm: string;
  /** The exact probability that this arm had of getting this slot. */
  propensity: number;
  /** That probability given the slots above. */
  conditional: number;
  /** Every arm's probability of getting this slot. A layout's pages are not listed. */
  probabilities: Record<string, number>;
  /** The arm's payload, if it has one. */
  payload?: unknown;
}

/** What only some decisions have. */
interface Extras {
  payloads?: unknown[] | null;
  options?: Record<string, string> | null;
  optionProbabilities?: Record<string, Record<string, number>> | null;
}

/** The places of a decision's numbers, as `crates/pgts-node/src/answer.rs` writes them. */
export const [COUNT, HAS_NEW_ARMS, HAS_EXTRAS] = [0, 1, 2];
const [VERSION, TIME, IS_HELD_OUT, SLOTS, HEAD] = [3, 4, 5, 6, 7];

/** What was chosen, and with which probabilities. */
export class Decision {
  /** Send the reward to this. */
  readonly id: string;
  /** The id of the arm to show, in the first slot. For a layout it is one id for all the options. */
  readonly arm: string;
  /** The exact probability that this arm had of being chosen. */
  readonly propensity: number;
  /** `baseline` if the visitor is held out. */
  readonly group: "bandit" | "baseline";
  /** The version of the pool that decided. */
  readonly modelVersion: number;
  /** When it was made, in seconds since 1970. */
  readonly time: number;
  /** The arm's payload, if it has one. */
  readonly payload: unknown;
  /** For a layout, the option to show for each factor. */
  readonly options: Record<string, string> | undefined;
  readonly #arms: readonly string[];
  readonly #numbers: number[];
  readonly #extras: Extras | undefined;

  /** @internal */
  constructor(id: string, arms: readonly string[], shared: Float64Array, extras?: Extras) {
    const numbers = new Array<number>(shared[COUNT]);
    for (let at = 0; at < numbers.length; at++) numbers[at] = shared[at];
    this.id = id;
    this.arm = arms[numbers[HEAD]];
    this.propensity = numbers[HEAD + 1];
    this.group = numbers[IS_HELD_OUT] ? "baseline" : "bandit";
    this.modelVersion = numbers[VERSION];
    this.time = numbers[TIME];
    this.payload = extras?.payloads?.[0] ?? undefined;
    this.options = extras?.options ?? undefined;
    this.#arms = arms;
    this.#numbers = numbers;
    this.#extras = extras;
  }

  /** The ids of the arms that were on offer. */
  get arms(): string[] {
    return [...this.#arms];
  }

  /** Every arm's probability of being chosen for the first slot. */
  get probabilities(): Record<string, number> {
    return this.#slot(0).probabilities;
  }

  /** For a layout, the exact probability that each option had. */
  get optionProbabilities(): Record<string, Record<string, number>> | undefined {
    return this.#extras?.optionProbabilities ?? undefined;
  }

  /** The slots, best first. There is one unless `k` asked for more. */
  get ranking(): Slot[] {
    return Array.from({ length: this.#numbers[SLOTS] }, (_, place) => this.#slot(place));
  }

  #slot(place: number): Slot {
    const [arms, numbers] = [this.#arms, this.#numbers];
    const width = (numbers.length - HEAD) / numbers[SLOTS];
    const start = HEAD + place * width;
    const [arm, propensity, conditional] = numbers.slice(start, start + 3);
    let probabilities: Record<string, number> | undefined;
    const listed = () =>
      numbers.slice(start + 3, start + width).map((chance, at) => [arms[at], chance]);
    return {
      arm: arms[arm],
      propensity,
      conditional,
      payload: this.#extras?.payloads?.[place] ?? undefined,
      // A page that only shows a ranking of a large catalog should not pay for these.
      get probabilities() {
        probabilities ??= Object.fromEntries(listed());
        return probabilities as Record<string, number>;
      },
    };
  }

  toJSON() {
    const { probabilities, optionProbabilities } = this;
    const ranking = this.ranking.map((slot) => ({ ...slot }));
    return { ...this, probabilities, optionProbabilities, ranking };
  }

  /** @internal */
  [inspect.custom]() {
    return this.toJSON();
  }
}
