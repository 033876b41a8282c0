/** The id of an arm or a visitor. An integer means its digits. */
export type Id = string | number | bigint;

/**
 * A number is numeric, and a string or a boolean is a category. Strings in a list are a set of
 * categories, and numbers in a list are a vector, such as an embedding. Null is absent.
 */
export type FeatureValue =
  | string
  | number
  | bigint
  | boolean
  | null
  | undefined
  | readonly string[]
  | ReadonlySet<string>
  | readonly number[]
  | Float32Array
  | Float64Array;

export type Features = Readonly<Record<string, FeatureValue>>;

/** One thing that could be shown. */
export interface Arm {
  id: Id;
  /** Without these it has those in the server's catalog, if there is one. */
  features?: Features;
  /** What a success is worth, such as a bid. */
  value?: number;
  /** A known cost of showing it, in the reward's unit. */
  price?: number;
  /** Any JSON, which the decision hands back. */
  payload?: unknown;
  /** Bounds on its probability of being shown. */
  minShare?: number;
  maxShare?: number;
}

/** Ids and arms in a list, or each arm's features by its id. */
export type Arms = readonly (Id | Arm)[] | Readonly<Record<string, Features>>;

export type ByArm = Readonly<Record<string, number>>;

/** A number, or one for each of some metrics. A metric that is left out is 0. */
export type Reward = number | Readonly<Record<string, number>>;

export interface ClientOptions {
  /** The server's address, such as `http://localhost:8080`. */
  url: string;
  /** The name of a bandit on that server. */
  bandit: string;
  /** A key with the role `decide` or `admin`. */
  key?: string;
  /** How often to ask whether the pool has changed. By default, 250. */
  pollMs?: number;
  /** How long the server may be silent before a request is given up. By default, 5,000. */
  timeoutMs?: number;
  /** With this many events waiting, new decisions are served but not logged. By default, a million. */
  maxQueue?: number;
  /** The folder in which unsent events survive a restart. By default it is a private one of this user's. */
  spool?: string | false;
  /** A PEM file of the certificates to trust, in place of the system's. */
  caFile?: string;
  /** Told of failures and losses in the background. By default they go to `console.warn`. */
  log?: (warning: string) => void;
}

export interface EventOptions {
  /** When it happened: a date, or seconds since 1970. By default, now. */
  time?: Date | number;
  /** An id of its own, such as an order's number, so that reporting it twice counts once. */
  id?: Id;
}

export interface RewardOptions extends EventOptions {
  /** The arm that earned it, if that was not the first of a ranking. */
  arm?: Id;
}

/** What a client has done. An event is a decision, an activation, a reward or a visitor's event. */
export interface Status {
  /** The version of the pool that decides, once there is one. */
  modelVersion: number | null;
  /** The seconds since the server last confirmed that pool. */
  poolAge: number | null;
  /** Events that the server has yet to confirm. */
  queued: number;
  /** Those of them that are in the spool, and so would outlive the process. */
  spooled: number;
  /** Events that the server has confirmed. */
  sent: number;
  /** Decisions that served the baseline because there was no pool. */
  fallbacks: number;
  /** Ids that were left out of decisions, because the catalog lacked them. */
  skipped: number;
  /** Decisions that were served but not logged, because the queue was full. */
  dropped: number;
  /** Rewards and activations for which even their reserve had no room. */
  overflowed: number;
  /** Rewards that came after their decision's window had closed. */
  late: number;
  /** Events that the server or a firewall refused, and the latest reason. */
  refused: number;
  refusal: string | null;
  /** Why sending, spooling or fetching the pool is failing now, if it is. */
  failure: string | null;
}

/** What the calls throw. */
export interface PgtsError extends Error {
  code:
    | "PGTS_INVALID"
    | "PGTS_REFUSED"
    | "PGTS_UNAVAILABLE"
    | "PGTS_UNUSABLE"
    | "PGTS_TIMED_OUT"
    | "PGTS_CLOSED"
    | "PGTS_IO";
  /** The HTTP status of a refusal. */
  status?: number;
}
