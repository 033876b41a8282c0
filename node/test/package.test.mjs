// The packed package, installed outside the checkout.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { before, test } from "node:test";
import { ENV, newFolder, PACKAGE, run, Server, succeed } from "./serving.mjs";

const cwd = newFolder();

before(async () => {
  // Packing builds the package again, so it works on a copy, which no other test is loading.
  const copy = join(newFolder(), "node");
  cpSync(PACKAGE, copy, { recursive: true, filter: (path) => !/node_modules$|lib$/.test(path) });
  symlinkSync(join(PACKAGE, "node_modules"), join(copy, "node_modules"));
  for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) {
    copyFileSync(join(PACKAGE, "..", name), join(copy, "..", name));
  }
  const library = join(PACKAGE, `lib/pgts.${process.platform}-${process.arch}.node`);
  const packing = { cwd: copy, env: { ...ENV, PGTS_LIBRARY: library } };
  const file = join(copy, (await succeed("npm", ["pack", "--silent"], packing)).trim());
  await succeed("npm", ["install", "--offline", "--no-audit", "--prefix", cwd, file], { cwd });
  for (const name of ["express", "@openfeature", "@types"]) {
    symlinkSync(join(PACKAGE, "node_modules", name), join(cwd, "node_modules", name));
  }
});

test("it has types, and one class for both import and require", async () => {
  const use = `
    import { Client, type Decision } from "pgts";
    export async function arm(): Promise<string> {
      const client = await Client.connect({ url: "", bandit: "shop" });
      const decision: Decision = client.choose({ arms: ["a", { id: 2 }], context: { age: 3 } });
      // @ts-expect-error
      client.choose({ contxt: {} });
      return decision.arm;
    }`;
  for (const name of ["use.mts", "use.cts"]) writeFileSync(join(cwd, name), use);
  const flags = "--noEmit --strict --module node16 use.mts use.cts".split(" ");
  await succeed(join(PACKAGE, "node_modules/.bin/tsc"), flags, { cwd });
  const same = `import("pgts").then(({ Client }) => console.log(Client === require("pgts").Client))`;
  assert.equal((await run(process.execPath, ["-e", same], { cwd })).stdout, "true\n");
});

test("the lock file names no registry", () => {
  assert.doesNotMatch(readFileSync(join(PACKAGE, "package-lock.json"), "utf8"), /"resolved"/);
});

test("an Express shop serves through kills of its server, and all is learnt once", async (t) => {
  const server = await Server.start(t);
  copyFileSync(join(PACKAGE, "test/shop.mjs"), join(cwd, "shop.mjs"));
  const shop = spawn(process.execPath, ["shop.mjs", JSON.stringify(server.options)], {
    cwd,
    env: ENV,
    stdio: ["ignore", "pipe", "ignore"],
  });
  t.after(() => shop.kill("SIGKILL"));
  const [port] = await Promise.race([once(shop.stdout, "data"), once(shop, "exit")]);
  const get = async (path) => {
    const answer = await fetch(`http://127.0.0.1:${Number(port)}${path}`, {
      headers: { connection: "close" },
    });
    assert.equal(answer.status, 200);
    return answer.json();
  };
  const expected = {};
  const visit = async (count) => {
    for (let n = 0; n < count; n++) {
      const { id, arm } = await get(`/?device=${n % 2 ? "ios" : "web"}`);
      expected[id] = [arm, Number(n % 3 === 0)];
      if (n % 3 === 0) assert(await get(`/click/${id}`));
    }
  };
  for (let kill = 0; kill < 4; kill++) {
    await visit(15);
    // A stalled server has batches half read or half answered.
    server.process.kill(kill % 2 ? "SIGSTOP" : "SIGKILL");
    await visit(15);
    await server.kill();
    await Promise.all([server.restart(), visit(15)]);
  }
  const { queued, dropped, refused, fallbacks } = await get("/flush");
  assert.deepEqual([queued, dropped, refused, fallbacks], [0, 0, 0, 0]);
  const log = await server.closeWindows();
  const logged = log.map((event) => [event.id, [event.arm, event.reward]]);
  assert.deepEqual(Object.fromEntries(logged), expected);
  const { learned, successes } = await server.learnt();
  assert.deepEqual([log.length, learned, successes], [180, 180, 60]);
});
