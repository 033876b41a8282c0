import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Catalog, Client } from "pgts";
import { Server, succeed, until, VENV } from "./serving.mjs";

const ARMS = ["a", "b", "c"];

async function connect(t, server, options = {}) {
  const client = await Client.connect({ ...server.options, log() {}, ...options });
  t.after(() => client.close());
  return client;
}

test("from one pool, Node, Python and the server give the same probabilities", async (t) => {
  const server = await Server.start(t, { floor: 0.03, exploration: 1 });
  const catalog = ARMS.map((id, at) => ({ id, features: { price: at + 0.5, topic: `t${at}` } }));
  await server.call("PUT", "/arms", { arms: catalog });
  const visitor = (n) => ({
    age: 20 + (n % 41) / 3,
    device: ["ios", "web"][n % 2],
    taste: [Math.sin(n), Math.cos(n)],
    member: n % 5 === 0,
    likes: ["golf", "jazz"].slice(n % 3),
  });
  const events = Array.from({ length: 300 }, (_, n) => ({
    arm: ARMS[n % 3],
    context: visitor(n),
    reward: Number(Math.sin(n * n) + (n % 2) * 0.2 * (n % 3) + (n % 41) / 60 > 0.9),
  }));
  await server.call("POST", "/events", { events });
  await server.learnt();
  await server.call("POST", "/pause");
  const client = await connect(t, server);
  const offers = [undefined, ["c", "a"], catalog.slice(1)];
  const requests = Array.from({ length: 30 }, (_, n) => ({
    arms: offers[n % 3],
    context: visitor(n),
    k: 1 + (n % 2),
  }));
  const python = `
import json, sys, pgts
client, found = pgts.Client(**json.loads(sys.argv[1])), []
for request in json.loads(sys.argv[2]):
    arms = request.pop("arms", None)
    if arms and isinstance(arms[0], dict):
        arms = {arm["id"]: arm["features"] for arm in arms}
    found.append(client.choose(arms, **request).probabilities)
print(json.dumps(found))`;
  const given = [server.options, requests].map((part) => JSON.stringify(part));
  const ofPython = JSON.parse(await succeed(join(VENV, "python"), ["-c", python, ...given]));
  assert.deepEqual(
    requests.map((request) => client.choose(request).probabilities),
    ofPython,
  );
  assert(new Set(ofPython.map((each) => each.c)).size > 10, "the context matters");
  const mixed = ["a", { id: "new", features: { price: 1 }, value: 1.2, min_share: 0.2 }];
  for (const request of [...requests, { arms: mixed, k: 2 }]) {
    const served = await server.call("POST", "/decisions", request);
    const prepared = request.arms && new Catalog(request.arms);
    const { ranking } = client.choose({ ...request, arms: prepared });
    const all = (slots) => slots.map((slot) => slot.probabilities);
    assert.deepEqual(all(ranking), all(served.ranking));
  }
});

test("the log has each decision as it was served, with its reward", async (t) => {
  const server = await Server.start(t, { holdout: 0.5, reward_aggregation: "sum" });
  const client = await connect(t, server);
  const arms = Array.from({ length: 200 }, (_, id) => id);
  const made = Array.from({ length: 30 }, (_, n) =>
    client.choose({ arms: arms.slice(n % 3), unit: BigInt(n), baseline: 7, k: 1 + (n % 2) }),
  );
  for (const id of ["order", "order", 2]) {
    assert(client.reward(made[0].id, 0.25, { id, time: new Date() }));
  }
  const [shown] = [0, 1].map(() => client.choose({ arms: ARMS, defer: true }));
  assert(client.activate(shown.id));
  await client.flush();
  assert.deepEqual([client.status().sent, client.status().queued], [36, 0]);
  const log = new Map((await server.closeWindows()).map((event) => [event.id, event]));
  assert.deepEqual([log.size, log.has(shown.id), log.get(made[0].id).reward], [31, true, 0.5]);
  for (const [n, decision] of made.entries()) {
    const { ranking, group, unit } = log.get(decision.id);
    const brief = (slots) => slots.map((slot) => [slot.arm, slot.propensity]);
    assert.deepEqual(brief(decision.ranking), brief(ranking));
    assert.deepEqual([decision.group, String(n)], [group, unit]);
    assert.equal(
      JSON.parse(JSON.stringify(decision)).probabilities[decision.arm],
      decision.propensity,
    );
  }
  assert.equal(new Set(made.map((decision) => decision.group)).size, 2);
});

test("no value of a feature fails a decision", async (t) => {
  const server = await Server.start(t);
  const client = await connect(t, server);
  const loop = {};
  loop.self = loop;
  const embedding = new Float32Array(300).fill(0.5);
  const sound = {
    embedding,
    tags: new Set(["x"]),
    big: 3n,
    cut: "a😀".slice(0, 2),
    path: "\\ud83d",
  };
  const odd = { loop, date: new Date(), mixed: [1, "a"], nan: NaN, long: new Array(5000).fill(1) };
  client.choose({ arms: { a: sound }, context: { ...sound, ...odd, absent: undefined } });
  client.choose({ arms: new Set(["a"]), context: new Map([["age", 3]]) });
  await client.flush();
  const [first, second] = await server.closeWindows();
  const plain = { ...sound, embedding: [...embedding], tags: ["x"], big: 3, cut: "a\ufffd" };
  const leftOut = Object.fromEntries(Object.keys(odd).map((name) => [name, {}]));
  assert.deepEqual([first.arms[0].features, first.context], [plain, { ...plain, ...leftOut }]);
  assert.deepEqual(second.context, { age: 3 });
});

test("arms that are changed in place are read again", async (t) => {
  const server = await Server.start(t);
  const client = await connect(t, server);
  const features = { price: 1, tags: ["x"], taste: new Float64Array([1, 2]) };
  const arms = [{ id: "a", features }];
  const expected = [];
  for (const change of [
    () => {},
    () => {},
    () => features.price++,
    () => features.tags.push("y"),
    () => features.taste.fill(3),
    () => delete features.price,
    () => arms.push({ id: "b", features: { tags: new Set(["x"]) } }),
    () => arms[1].features.tags.add("z"),
    () => arms.pop(),
  ]) {
    change();
    client.choose({ arms });
    const listed = (_, value) => (value?.[Symbol.iterator] && !value.trim ? [...value] : value);
    expected.push(JSON.parse(JSON.stringify(arms, listed)));
  }
  for (const _ of [1, 2]) assert.throws(() => client.choose({ arms: ["a", "a"] }), /twice/);
  await client.flush();
  const log = await server.closeWindows();
  assert.deepEqual(
    log.map((event) => event.arms),
    expected,
  );
});

test("values and shares apply to listed arms and to the server's catalog", async (t) => {
  const server = await Server.start(t);
  await server.call("PUT", "/arms", { arms: ["a", { id: "b", max_share: 0.1 }] });
  const client = await connect(t, server);
  assert.equal(client.catalog().get("b").maxShare, 0.1);
  for (const arms of [undefined, ["a", "b"], client.catalog().select(["b", "a"])]) {
    const chance = (rules) => client.choose({ arms, ...rules }).probabilities.b.toFixed(6);
    assert.equal(chance({ values: { a: 0, b: 1 } }), "0.100000");
    assert.equal(chance({ minShare: { b: 0.9 }, maxShare: { b: 0.95 } }), "0.900000");
    assert.equal(chance({ values: undefined }), "0.100000");
    assert.throws(() => chance({ values: { a: 1 } }), /arm "b" is not in values/);
    assert.throws(() => chance({ maxShare: { A: 0 } }), /has "A", but the arm on offer is "a"/);
  }
});

test("metrics, prices and a ranking's rewards reach the log", async (t) => {
  const metrics = { revenue: "amount", cost: "amount" };
  const server = await Server.start(t, { metrics, goal: { revenue: 1, cost: -1 } });
  const client = await connect(t, server);
  const arms = [..."abcde"].map((id, at) => ({
    id,
    features: { kind: `k${at % 2}` },
    payload: [at],
  }));
  const one = client.choose({ arms, prices: { b: 0.15 } });
  client.reward(one.id, { revenue: 37.5, cost: 3.75 });
  const page = client.choose({ arms, k: 3, distinct: "kind", baseline: ["b", "a"] });
  const places = page.ranking.map((slot) => "abcde".indexOf(slot.arm));
  assert.deepEqual(places.map((at) => at % 2).sort(), [0, 1]);
  assert.deepEqual(
    page.ranking.map((slot) => slot.payload[0]),
    places,
  );
  client.reward(page.id, [{}, new Map([["revenue", -4]])]);
  assert.throws(() => client.reward(one.id, { revenu: 1 }), /revenu/);
  await client.flush();
  const [first, second] = await server.closeWindows();
  assert.deepEqual([first.arms[1].price, first.reward], [0.15, { revenue: 37.5, cost: 3.75 }]);
  assert.deepEqual([second.arm, second.reward], [page.ranking[1].arm, { revenue: -4 }]);
  assert.equal(second.ranking[1].conditional, page.ranking[1].conditional);
});

test("a layout has the server's probabilities, and its page is logged", async (t) => {
  const server = await Server.start(t, { holdout: 0.3 });
  const client = await connect(t, server);
  const factors = { headline: ["a&b", 2], image: [{ id: "i1", features: { dark: true } }, "i2"] };
  const request = { factors, context: { age: 3 }, baseline: { headline: 2, image: "i2" } };
  const served = await server.call("POST", "/decisions", request);
  const pages = Array.from({ length: 20 }, () => client.choose(request));
  assert.deepEqual(pages[0].optionProbabilities, served.option_probabilities);
  assert(new Set(pages.map((page) => JSON.stringify(page.options))).size > 1);
  for (const { options, group } of pages) {
    assert.match(
      `${options.headline} ${options.image}`,
      group === "baseline" ? /^2 i2$/ : /^(a&b|2) i[12]$/,
    );
  }
  assert.throws(() => client.choose({ factors, arms: ARMS }), /not both/);
  await client.flush();
  const log = new Map((await server.closeWindows()).map((event) => [event.id, event]));
  for (const { id, arm, propensity } of pages) {
    assert.deepEqual(log.get(id).ranking, [{ arm, propensity }]);
  }
});

test("a mistake is named, and queues nothing", async (t) => {
  const server = await Server.start(t);
  const client = await connect(t, server);
  for (const [call, message] of [
    [() => client.choose(ARMS), /one object/],
    [() => client.choose(), /no catalog/],
    [() => client.choose({ arms: [] }), /no arms/],
    [() => client.choose({ arms: "a" }), /arms must be/],
    [() => client.choose({ arms: ["a", "a"] }), /twice/],
    [() => client.choose({ arms: [{ id: "a", title: "A" }] }), /^arms\[0\].*`title`/],
    [() => client.choose({ arms: [{ id: "a", value: NaN }] }), /value is NaN/],
    [() => client.choose({ arms: ARMS, contxt: {} }), /unknown field `contxt`/],
    [() => client.choose({ arms: ARMS, context: "ios" }), /context must be/],
    [() => client.choose({ arms: ARMS, k: 1.5 }), /^k: /],
    [() => client.choose({ arms: ARMS, id: "mine" }), /use `unit`/],
    [() => client.choose({ arms: ARMS, values: { a: NaN } }), /^values.a: /],
    [() => client.reward("d", NaN), /reward is NaN/],
    [() => client.reward("d", 7), /from 0 to 1/],
    [() => client.reward(undefined, 1), /decision/],
    [() => client.reward("d", 1, { rewardId: 1 }), /unknown field `rewardId`/],
    [() => client.reward("d", 1, { time: new Date("never") }), /`time` is NaN/],
    [() => client.track(undefined, "bought"), /`unit`/],
    [() => client.identify("user", ""), /anonymous id/],
    [() => client.activate(5), /must be a string/],
  ]) {
    assert.throws(call, { code: "PGTS_INVALID", message });
  }
  assert.deepEqual([client.status().queued, client.status().sent], [0, 0]);
  assert(ARMS.includes(client.choose({ arms: ARMS }).arm));
  for (const [options, error] of [
    [{ key: "wrong" }, { code: "PGTS_REFUSED", status: 401 }],
    [{ bandit: "absent" }, { code: "PGTS_REFUSED", status: 404 }],
    [{ url: undefined }, /missing field `url`/],
    [{ timeout: 5 }, /unknown field `timeout`/],
  ]) {
    await assert.rejects(Client.connect({ ...server.options, ...options }), error);
  }
  await client.close();
  assert.throws(() => client.choose({ arms: ARMS }), { code: "PGTS_CLOSED" });
});

test("the queue waits through an outage and a change of key", async (t) => {
  const server = await Server.start(t);
  const made = JSON.parse(await server.read("POST", "/v1/keys", { role: "decide" }));
  await server.kill();
  const warnings = [];
  const client = await connect(t, server, { key: made.key, log: (text) => warnings.push(text) });
  assert.equal(client.choose({ arms: ARMS, baseline: "b" }).arm, "b");
  await assert.rejects(client.flush({ timeoutMs: 50 }), { code: "PGTS_TIMED_OUT" });
  await until(() => warnings.some((text) => text.includes("serving only the baseline")));
  await Promise.all([client.flush(), server.restart()]);
  await server.read("DELETE", `/v1/keys/${made.id}`);
  client.choose({ arms: ARMS });
  await assert.rejects(client.flush(), { status: 401 });
  client.setKey(server.options.key);
  await client.flush();
  assert.equal((await server.call("GET")).decisions, 2);
});
