// Microseconds of processor time for a decision. benchmarks/client_node.py gives the job on standard input.

import { readFileSync } from "node:fs";
import { Catalog, Client } from "pgts";

const { url, bandit, arms, contexts, rounds } = JSON.parse(readFileSync(0, "utf8"));

/** Of this thread, and of the whole process. Node 20 has no call for the first. */
function clocks() {
  // Asking for the process's time also brings this thread's count up to date.
  const { user, system } = process.cpuUsage();
  const [nanoseconds] = readFileSync("/proc/thread-self/schedstat", "utf8").split(" ");
  return [nanoseconds / 1000, user + system];
}

async function costs(decide, finish, visits = contexts) {
  const found = [];
  for (let round = 0; round < rounds; round++) {
    const start = clocks();
    visits.forEach(decide);
    const [thread] = clocks();
    await finish();
    found.push([thread - start[0], clocks()[1] - start[1]].map((time) => time / visits.length));
  }
  return found;
}

const client = await Client.connect({ url, bandit });
const [catalog, flush] = [new Catalog(arms), () => client.flush()];
const results = {
  catalog: await costs((context) => client.choose({ arms: catalog, context }), flush),
  list: await costs((context) => client.choose({ arms, context }), flush),
};
const eppo = await import("./eppo.mjs").catch((cause) => console.error(cause.message));
if (eppo) {
  const decide = await eppo.decider(arms);
  results.eppo = await costs(decide, () => {}, contexts.slice(0, contexts.length / 4));
}
console.log(JSON.stringify(results));
