// Processes and threads that end without closing their clients.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Client } from "pgts";
import { newFolder, PACKAGE, run, Server } from "./serving.mjs";

/** Runs a script in which `work(who)` makes a client and 20 rewarded decisions. */
function runScript(server, script) {
  const file = join(newFolder(), "script.cjs");
  const prelude = `
    const { Client } = require(${JSON.stringify(PACKAGE)});
    async function work(who) {
      const client = await Client.connect(${JSON.stringify(server.options)});
      for (let n = 0; n < 20; n++) {
        client.reward(client.choose({ arms: ["a", "b"], context: { who } }).id, 1);
      }
      return client;
    }`;
  writeFileSync(file, prelude + script);
  return run(process.execPath, [file]);
}

async function assertRewarded(server, expected) {
  const counts = {};
  for (const { context, reward } of await server.closeWindows()) {
    counts[context.who] = (counts[context.who] ?? 0) + reward;
  }
  assert.deepEqual(counts, expected);
}

const SIGTERM = "setInterval(() => {}, 1000); process.kill(process.pid)";
const ENDINGS = [
  ["", 0],
  ["process.exit(3)", 3],
  ["throw new Error()", 1],
  ["client.close(); process.exit()", 0],
  [SIGTERM, "SIGTERM"],
  [`process.once("SIGTERM", () => setTimeout(process.exit, 20, 4)); ${SIGTERM}`, 4],
];

for (const isDown of [false, true]) {
  test(`a process ends, and loses nothing, with the server ${isDown ? "down" : "up"}`, async (t) => {
    const server = await Server.start(t);
    if (isDown) await server.kill();
    for (const [ending, status] of ENDINGS) {
      const done = await runScript(server, `work("main").then((client) => { ${ending} })`);
      assert.equal(done.status, status, done.stderr);
    }
    if (isDown) {
      await server.restart();
      await (await Client.connect(server.options)).close();
    }
    await assertRewarded(server, { main: 20 * ENDINGS.length });
  });
}

test("workers of a cluster, and threads, lose nothing however they end", async (t) => {
  const server = await Server.start(t);
  const done = await runScript(
    server,
    `
    const cluster = require("node:cluster");
    const { Worker, parentPort, workerData } = require("node:worker_threads");
    if (cluster.isWorker) {
      work(process.env.WHO).then(() => process.send("done"));
    } else if (parentPort) {
      work(workerData).then((client) => {
        if (workerData === "ended") return;
        client.flush();
        parentPort.postMessage("done");
        setInterval(() => {}, 1000);
      });
    } else {
      const killed = cluster.fork({ WHO: "killed" }).on("message", () => killed.process.kill());
      const parted = cluster.fork({ WHO: "parted" }).on("message", () => parted.disconnect());
      for (const workerData of ["ended", "terminated", "terminated"]) {
        const thread = new Worker(__filename, { workerData }).on("message", () => thread.terminate());
      }
    }`,
  );
  assert.deepEqual([done.status, done.stderr], [0, ""]);
  await assertRewarded(server, { killed: 20, parted: 20, ended: 20, terminated: 40 });
});

const onLinux = { skip: process.platform !== "linux" };
test("choose does not wait for a stalled server after a freeze", onLinux, async (t) => {
  const server = await Server.start(t);
  const done = await runScript(
    server,
    `
    work("main").then((client) => {
      const pids = { server: ${server.process.pid}, self: process.pid };
      const freeze = \`kill -STOP \${pids.server} \${pids.self}; sleep 1; kill -CONT \${pids.self}\`;
      require("node:child_process").execSync(freeze);
      const { readFileSync } = require("node:fs");
      const sleeps = () => readFileSync("/proc/thread-self/status", "utf8").match(/^voluntary.*/m)[0];
      // A wait would last a second. Counting the thread's sleeps as well tells it from a busy machine.
      const [before, start] = [sleeps(), performance.now()];
      client.choose({ arms: ["a"] });
      console.log(performance.now() - start > 900 && sleeps() !== before);
      process.kill(pids.server, "SIGCONT");
    })`,
  );
  assert.deepEqual([done.status, done.stdout], [0, "false\n"], done.stderr);
});
