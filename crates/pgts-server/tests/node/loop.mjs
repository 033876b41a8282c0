// The whole loop with no pgts library: OpenFeature's provider decides, and Segment's library rewards.
import { OFREPProvider } from "@openfeature/ofrep-provider";
import { OpenFeature } from "@openfeature/server-sdk";
import { Analytics } from "@segment/analytics-node";

const [key, deciding, tracking] = process.argv.slice(2);
const headers = [["X-API-Key", key]];
await OpenFeature.setProviderAndWait(new OFREPProvider({ baseUrl: deciding, headers }));
const flags = OpenFeature.getClient();
const analytics = new Analytics({ writeKey: key, host: tracking });
const banner = (targetingKey) => flags.getObjectDetails("shop", {}, { targetingKey, device: "web" });

const seen = [];
for (let n = 0; n < 10; n++) {
  const [anonymousId, userId] = [`node-cookie-${n}`, `node-user-${n}`];
  const first = await banner(anonymousId);
  analytics.identify({ userId, anonymousId });
  await analytics.flush();
  const again = await banner(userId);
  analytics.page({ userId });
  analytics.track({ userId, event: "Order Completed", properties: { revenue: n } });
  for (const { value, variant, flagMetadata } of [first, again]) {
    seen.push([n, flagMetadata.decision, variant, value]);
  }
}
await analytics.closeAndFlush();
const errors = [await flags.getObjectDetails("absent", {}, { targetingKey: "u" }), await banner()];
console.log(JSON.stringify({ seen, errors: errors.map((details) => details.errorCode) }));
