/** Lets the open clients send their queues when the process or a worker thread ends. */

import { isMainThread } from "node:worker_threads";

/** Both calls block, since nothing asynchronous runs at the end. */
export interface Ending {
  close(): void;
  save(graceMs: number): void;
}

/** With no listener these end a process at once, with no `exit` event. */
const SIGNALS: NodeJS.Signals[] = isMainThread ? ["SIGTERM", "SIGINT"] : [];

/** How long each client may wait for the server after such a signal. */
const GRACE_MS = 1000;

const open = new Set<Ending>();

function onExit(): void {
  for (const client of [...open]) client.close();
}

/** It runs first and then steps aside, so that other listeners behave as they would without it. */
function onSignal(signal: NodeJS.Signals): void {
  process.off(signal, onSignal);
  // The clients stay open, because the process may go on.
  for (const client of open) client.save(GRACE_MS);
  if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
}

export function include(client: Ending): void {
  if (open.size === 0) {
    process.on("exit", onExit);
    for (const signal of SIGNALS) process.prependListener(signal, onSignal);
  }
  open.add(client);
}

export function exclude(client: Ending): void {
  if (open.delete(client) && open.size === 0) {
    process.off("exit", onExit);
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }
}
