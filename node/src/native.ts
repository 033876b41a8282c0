/** The functions of `crates/pgts-node`. Every `json` is in the form that the server takes. */

/** A client, or a list of arms, that lives in Rust. */
export type Held = { readonly kind: "client" };
export type Offer = { readonly kind: "offer" };

interface Native {
  connect(json: string): Promise<Held>;
  newOffer(): Offer;
  setOffer(offer: Offer, json: string): void;
  setNames(client: Held, json: string): void;
  /** Reads the context's numbers from `shared`, writes the decision's there, and returns its id. */
  choose(client: Held, offer: Offer, shared: Float64Array, json: string, rules?: string): string;
  writeLast(client: Held, shared: Float64Array): void;
  lastArms(client: Held): string;
  lastExtras(client: Held): string;
  reward(client: Held, json: string): boolean;
  track(client: Held, json: string): boolean;
  identify(client: Held, json: string): boolean;
  needsUnit(client: Held): string;
  activate(client: Held, id: string): boolean;
  setKey(client: Held, key: string): void;
  status(client: Held): string;
  catalog(client: Held): string;
  losses(client: Held): string;
  warnings(client: Held): string;
  sync(client: Held): Promise<void>;
  flush(client: Held, timeoutMs?: number): Promise<void>;
  saveNow(client: Held, graceMs: number): void;
  close(client: Held): Promise<void>;
  closeNow(client: Held): void;
}

function load(): Native {
  const platform = `${process.platform}-${process.arch}`;
  try {
    return require(`./pgts.${platform}.node`);
  } catch (cause) {
    const advice = "pack it on this platform, and keep it out of any bundle";
    throw new Error(`pgts cannot load its native code for ${platform}; ${advice}`, { cause });
  }
}

export const native = load();

export function invalid(message: string): Error {
  return Object.assign(new Error(message), { code: "PGTS_INVALID" });
}
