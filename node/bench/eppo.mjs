// Eppo's SDK with a linear model for each arm, which it fetches from a server on loopback.

import { once } from "node:events";
import { createServer } from "node:http";
import { init } from "@eppo/node-server-sdk";

const numeric = (attributeKey) => ({
  attributeKey,
  coefficient: Math.random() - 0.5,
  missingValueCoefficient: 0,
});

const categorical = (attributeKey, values) => ({
  attributeKey,
  valueCoefficients: Object.fromEntries(values.map((value) => [value, Math.random() - 0.5])),
  missingValueCoefficient: 0,
});

const armModel = (actionKey) => ({
  actionKey,
  intercept: 0,
  subjectNumericCoefficients: ["x0", "x1", "x2", "x3", "x4"].map(numeric),
  subjectCategoricalCoefficients: [categorical("device", ["ios", "android", "web"])],
  actionNumericCoefficients: [numeric("price")],
  actionCategoricalCoefficients: [categorical("topic", ["t0", "t1", "t2", "t3"])],
});

function configuration(ids) {
  const [key, modelVersion] = ["shop", "1"];
  const flag = {
    key,
    enabled: true,
    variationType: "STRING",
    variations: { shop: { key, value: key } },
    allocations: [{ key, splits: [{ shards: [], variationKey: key }], doLog: true }],
    totalShards: 10_000,
  };
  const flagVariations = [{ key, flagKey: key, variationKey: key, variationValue: key }];
  const coefficients = Object.fromEntries(ids.map((id) => [id, armModel(id)]));
  const modelData = { gamma: 1, defaultActionScore: 0, actionProbabilityFloor: 0, coefficients };
  return {
    createdAt: new Date(),
    environment: { name: "benchmark" },
    format: "SERVER",
    flags: { shop: flag },
    banditReferences: { shop: { modelVersion, flagVariations } },
    bandits: { shop: { banditKey: key, modelName: "falcon", modelVersion, modelData } },
  };
}

/** Its loggers do nothing, so it pays for no queue and no network. */
export async function decider(arms) {
  const body = JSON.stringify(configuration(arms.map((arm) => arm.id)));
  const server = createServer((_, response) => response.end(body)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const client = await init({
    apiKey: "none",
    baseUrl: `http://127.0.0.1:${server.address().port}`,
    assignmentLogger: { logAssignment() {} },
    banditLogger: { logBanditAction() {} },
  });
  client.stopPolling();
  server.close();
  const actions = Object.fromEntries(arms.map((arm) => [arm.id, arm.features]));
  return (context, visitor) => {
    const { action } = client.getBanditAction("shop", String(visitor), context, actions, "");
    if (!action) throw new Error("Eppo chose no arm");
  };
}
