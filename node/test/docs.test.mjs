// Runs the manual's JavaScript examples.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ENV, KEY, PACKAGE, Server, succeed } from "./serving.mjs";

function blocks(page, language, server) {
  const text = readFileSync(join(PACKAGE, "../docs", page), "utf8");
  const found = text.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"));
  return Array.from(found, ([, code]) => code.replaceAll("http://127.0.0.1:8080", server.url));
}

const env = { ...ENV, PGTS_API_KEY: KEY };

test("the reference's examples", async (t) => {
  const server = await Server.start(t);
  for (const code of blocks("node.md", "js", server)) {
    await succeed(process.execPath, ["--input-type=module", "-e", code], { env });
  }
  assert((await server.call("GET")).rewards > 0);
});
