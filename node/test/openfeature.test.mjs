// The provider, through OpenFeature's own SDK.

import assert from "node:assert/strict";
import { test } from "node:test";
import { OpenFeature } from "@openfeature/server-sdk";
import { PgtsProvider } from "pgts/openfeature";
import { KEY, Server } from "./serving.mjs";

async function provide(t, server, bandits, log = () => {}) {
  const provider = new PgtsProvider({ url: server.url, key: KEY, bandits, log });
  t.after(() => OpenFeature.clearProviders());
  await OpenFeature.setProviderAndWait(provider);
  return [OpenFeature.getClient(), provider];
}

test("a flag is kept through a login, and a tracked event rewards it in each bandit", async (t) => {
  const settings = { outcome: "amount", sticky: "1d", events: { bought: { value: "value" } } };
  const server = await Server.start(t, { ...settings, reward_aggregation: "sum" });
  const offers = (text) => [5, 10].map((id) => ({ id, payload: { off: id, text } }));
  await server.call("PUT", "/arms", { arms: offers("Sale") });
  await server.read("PUT", "/v1/bandits/colour", { events: { bought: {} } });
  await server.read("PUT", "/v1/bandits/colour/arms", { arms: ["red", "blue"] });
  const [flags, provider] = await provide(t, server, ["shop", "colour"]);
  const expected = {};
  for (let n = 0; n < 20; n++) {
    const [before, after] = ["guest", "user"].map((kind) => ({ targetingKey: `${kind}-${n}` }));
    const first = await flags.getObjectDetails("shop", {}, { ...before, age: n });
    assert.deepEqual([first.value, first.reason], [{ off: +first.variant, text: "Sale" }, "SPLIT"]);
    assert.match(await flags.getStringValue("colour", "none", before), /^(red|blue)$/);
    provider.identify(after.targetingKey, before.targetingKey);
    assert.deepEqual(await flags.getObjectDetails("shop", {}, after), first);
    for (let sent = 0; sent < n % 3; sent++)
      flags.track("bought", after, { value: n, messageId: n });
    expected[first.flagMetadata.decision] = [first.variant, { age: n }, n % 3 ? n : 0];
  }
  await server.call("PUT", "/arms", { arms: offers("Mended") });
  await provider.client("shop").sync();
  assert.equal((await flags.getObjectValue("shop", {}, { targetingKey: "user-0" })).text, "Mended");
  await OpenFeature.close();
  const log = (await server.closeWindows()).map((e) => [e.id, [e.arm, e.context, e.reward]]);
  assert.deepEqual(Object.fromEntries(log), expected);
  server.bandit = "colour";
  assert.equal((await server.closeWindows()).filter((event) => event.reward).length, 13);
});

test("a flag that cannot be decided gives the default and the cause", async (t) => {
  const server = await Server.start(t);
  await server.call("PUT", "/arms", { arms: [{ id: "off", payload: false }] });
  await assert.rejects(provide(t, server, ["shop", "absent"]), /no bandit "absent"/);
  const warnings = [];
  const [flags, provider] = await provide(t, server, ["shop", "default"], (w) => warnings.push(w));
  const failure = async (flag, context) => {
    const { value, errorCode } = await flags.getNumberDetails(flag, 7, context);
    assert.equal(value, 7);
    return errorCode;
  };
  assert.equal(await flags.getBooleanValue("shop", true), false);
  assert.equal(await failure("shop"), "TYPE_MISMATCH");
  assert.equal(await failure("other"), "FLAG_NOT_FOUND");
  assert.equal(await failure("default"), "GENERAL");
  await server.call("PUT", "", { events: { bought: {} } });
  await provider.client("shop").sync();
  assert.equal(await failure("shop"), "TARGETING_KEY_MISSING");
  flags.track("bought");
  assert.match(warnings.join(), /"bought" is lost.*targetingKey/);
  await server.kill();
  assert.equal(await flags.getBooleanValue("shop", true, { targetingKey: "u" }), false);
  await provide(t, server, ["shop"]);
  assert.equal(await failure("shop", { targetingKey: "u" }), "PROVIDER_NOT_READY");
});
