// Runs the manual's JavaScript examples.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ENV, KEY, newFolder, PACKAGE, Server, succeed, VENV } from "./serving.mjs";

function blocks(page, language, server) {
  const text = readFileSync(join(PACKAGE, "../docs", page), "utf8");
  const found = text.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"));
  return Array.from(found, ([, code]) => code.replaceAll("http://127.0.0.1:8080", server.url));
}

const env = { ...ENV, PGTS_API_KEY: KEY };

test("the reference's examples", async (t) => {
  const server = await Server.start(t);
  await server.call("PUT", "/arms", { arms: ["a", "b"] });
  for (const code of blocks("node.md", "js", server)) {
    await succeed(process.execPath, ["--input-type=module", "-e", code], { env });
  }
  assert((await server.call("GET")).rewards > 0);
});

test("the guide's shop credits an order to the banner from before the login", async (t) => {
  const server = await Server.start(t);
  const [[applying], [code]] = ["sh", "js"].map((kind) =>
    blocks("guides/node-shop.md", kind, server),
  );
  const shell = { cwd: newFolder(), env: { ...env, PATH: `${VENV}:${env.PATH}` } };
  await succeed("bash", ["-ec", applying], shell);
  server.bandit = "banner";
  const shop = spawn(process.execPath, ["--input-type=module", "-e", code], {
    cwd: PACKAGE,
    env: { ...env, PORT: "0" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => shop.kill("SIGKILL"));
  const [port] = await Promise.race([once(shop.stdout, "data"), once(shop, "exit")]);
  const expected = {};
  for (let n = 0; n < 30; n++) {
    let cookie = "";
    const visit = async (path, body) => {
      const answer = await fetch(`http://127.0.0.1:${Number(port)}${path}`, {
        method: body ? "POST" : "GET",
        headers: { cookie, "content-type": "application/json" },
        body: JSON.stringify(body),
      });
      assert.equal(answer.status, 200);
      cookie = answer.headers.getSetCookie().at(-1).split(";")[0];
      return answer.text();
    };
    const [page, unit] = [await visit("/"), cookie.split("=")[1]];
    if (n % 2) await visit("/login", { user: `user-${n}` });
    assert.equal(await visit("/"), page);
    for (let sent = 0; sent < n % 3; sent++) await visit("/checkout", { order: n, total: n + 0.5 });
    expected[unit] = [JSON.parse(page).banner, n % 3 ? n + 0.5 : 0];
  }
  shop.kill("SIGTERM");
  await once(shop, "exit");
  const log = (await server.closeWindows()).map((event) => [event.unit, [event.arm, event.reward]]);
  assert.deepEqual([log.length, Object.fromEntries(log)], [30, expected]);
});
