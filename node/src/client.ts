/// <reference lib="esnext.disposable" preserve="true" />

import { Catalog, received } from "./catalog.js";
import { Chooser, type Request } from "./chooser.js";
import type { Decision } from "./decision.js";
import { type Ending, exclude, include } from "./ending.js";
import { camelCased, finite, record, timed, toJson } from "./json.js";
import { type Held, invalid, native } from "./native.js";
import type { ClientOptions, EventOptions, Id, Reward, RewardOptions, Status } from "./types.js";

/** How often warnings from the background are passed on. */
const LOGGING_MS = 500;

/** @internal */
export function warn(warning: string): void {
  console.warn(`pgts: ${warning}`);
}

function text(name: string, given: unknown): string {
  if (typeof given !== "string") throw invalid(`${name} must be a string`);
  return given;
}

/**
 * Decides from a server's pool in this process, and logs to the server in the background.
 * Make one for each bandit in each process or worker thread, and keep it.
 */
export class Client {
  readonly #held: Held;
  readonly #chooser: Chooser;
  readonly #log: (warning: string) => void;
  readonly #timer = setInterval(() => this.#passOn(native.warnings), LOGGING_MS).unref();
  readonly #ending: Ending = {
    save: (graceMs) => native.saveNow(this.#held, graceMs),
    close: () => {
      native.closeNow(this.#held);
      this.#finish();
    },
  };
  #closed: Promise<void> | undefined;

  private constructor(held: Held, log: (warning: string) => void) {
    this.#held = held;
    this.#chooser = new Chooser(held);
    this.#log = log;
    include(this.#ending);
    this.#passOn(native.warnings);
  }

  /**
   * Fetches the pool and starts a client. A server that is down is no error: the client serves
   * baselines until it is back. A wrong key, bandit, certificate or proxy is one.
   */
  static async connect(options: ClientOptions): Promise<Client> {
    if (typeof options !== "object" || options === null) {
      throw invalid("connect takes one object, such as { url, bandit, key }");
    }
    const { log = warn, ...connection } = options;
    return new Client(await native.connect(toJson(connection)), log);
  }

  /**
   * Decides what to show, and queues the decision for the server's log. It never waits.
   * It throws only for a request that the server would refuse, or for want of any arm to serve.
   */
  choose(request: Request = {}): Decision {
    return this.#chooser.choose(request);
  }

  /**
   * Queues a reward for the decision with this id, which any process may have made. A list gives
   * one for each slot of a ranking.
   * Returns whether it will be sent. It will not if its decision was dropped, or the queue is full.
   */
  reward(
    decision: string,
    reward: Reward | readonly Reward[],
    options: RewardOptions = {},
  ): boolean {
    const plain = (part: Reward) =>
      part instanceof Map ? Object.fromEntries(part) : finite("the reward", part);
    const earned = Array.isArray(reward) ? reward.map(plain) : plain(reward as Reward);
    return native.reward(this.#held, toJson({ ...timed(options), decision, reward: earned }));
  }

  /**
   * Queues something that a visitor did. It rewards the latest decision that the visitor was shown,
   * in each bandit that lists the event and that the key may use. Returns whether there was room.
   */
  track(
    unit: Id,
    event: string,
    properties: Readonly<Record<string, unknown>> = {},
    options: EventOptions = {},
  ): boolean {
    const sent = { ...timed(options), unit, event, properties: record("properties", properties) };
    return native.track(this.#held, toJson(sent));
  }

  /** Says that a visitor has logged in as `unit`, and so keeps their arm, their group and their credit. */
  identify(unit: Id, anonymousId: Id): boolean {
    return native.identify(this.#held, toJson({ unit, anonymousId }));
  }

  /** @internal Whether the bandit is sticky or lists events. */
  needsUnit(): boolean {
    return JSON.parse(native.needsUnit(this.#held));
  }

  /** Says that the deferred decision with this id was shown. The result is as for `reward`. */
  activate(decision: string): boolean {
    return native.activate(this.#held, text("a decision's id", decision));
  }

  /**
   * Waits until the server has answered for all that was queued before this call, through an outage
   * if need be. If it rejects, the events are still queued.
   */
  async flush({ timeoutMs = Infinity }: { timeoutMs?: number } = {}): Promise<void> {
    const held = this.#held;
    await (timeoutMs === Infinity ? native.flush(held) : native.flush(held, timeoutMs));
    this.#passOn(native.losses);
  }

  /** Fetches the pool, the catalog and the settings now, and not at the next poll. */
  sync(): Promise<void> {
    return native.sync(this.#held);
  }

  /** A copy of the server's catalog as last fetched, if it has one. */
  catalog(): Catalog | undefined {
    const arms: object[] | null = JSON.parse(native.catalog(this.#held));
    return arms ? new Catalog(arms.map(received)) : undefined;
  }

  /** Counts of what has become of this client's events, and any present failure. */
  status(): Status {
    return camelCased(JSON.parse(native.status(this.#held)));
  }

  /** Uses another key from now on. What is queued stays queued, and goes with the new key. */
  setKey(key: string): void {
    native.setKey(this.#held, text("the key", key));
  }

  /** Sends what is queued for as long as the server takes it, and stops. The spool keeps the rest. */
  close(): Promise<void> {
    this.#closed ??= native.close(this.#held).then(() => this.#finish());
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #finish(): void {
    clearInterval(this.#timer);
    exclude(this.#ending);
    this.#passOn(native.warnings);
    this.#passOn(native.losses);
  }

  #passOn(take: (held: Held) => string): void {
    for (const warning of JSON.parse(take(this.#held))) this.#log(warning);
  }
}
