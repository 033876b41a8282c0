export { Catalog } from "./catalog.js";
export type { Request } from "./chooser.js";
export { Client } from "./client.js";
export { Decision, type Slot } from "./decision.js";
export type * from "./types.js";
