// The arms of the latest requests, and any others that a search finds.

import { byId, element, grid, intervalBars, paragraph, shareBar, show, steady } from "./elements.js";
import { between, count, counted, quoted, share, unitOf } from "./format.js";
import { linkTo, place } from "./server.js";

export const [SOME_ARMS, MOST_ARMS] = [100, 10000];

export function showArms(
  { name, settings, learned, catalog },
  { arms: found, arm_count: all, other_arms: others, sample, has_values: hasValues },
) {
  const { search, arms: extent } = place();
  const arms = steady("arms-table", `${name} ${extent} ${search}`, found, (arm) => arm.arm);
  const unit = unitOf(settings, hasValues);
  const bar = intervalBars(arms.map((arm) => arm.reward));
  const top = arms.reduce((most, arm) => Math.max(most, arm.share), 1e-12);
  const row = ({ arm, share: part, trials, reward }) => [
    arm,
    share(part),
    shareBar(part / top),
    count(trials),
    unit.mean(reward.value),
    between(unit.mean, reward),
    bar(reward),
  ];
  const otherRow = ({ arm, trials, observed }) => [arm, count(trials), unitOf(settings).mean(observed)];
  const more =
    arms.length < MOST_ARMS ? element("a", { href: linkTo({ arms: "all" }) }, "Show all") : "Search for the others.";
  const extentNote =
    all > arms.length
      ? [`These are the ${count(arms.length)} busiest of ${counted(all, "arm")}. `, more]
      : [`${counted(all + others.length, "arm")}${search ? ` with ${quoted(search)}` : ""}.`];
  // Requests for a layout have no arms. With no request at all, a model or a catalog can still be searched.
  byId("arms").hidden = !search && all === 0 && (sample > 0 || learned + catalog === 0);
  show(
    "arms-table",
    paragraph(
      "note",
      `For the latest ${counted(sample, "request")}. An estimate is what an arm would earn if it were shown to all of those that offered it${hasValues ? ", times its value and less its price" : ""}. Of a ranking, shares and estimates are for the first slot.`,
    ),
    paragraph("note", ...extentNote),
    arms.length > 0 &&
      grid(["Arm", "Share of traffic", "", "Trials", `Estimated ${unit.noun}`, "90% interval", ""], arms.map(row)),
    others.length > 0 &&
      grid(["Arm that none of them offered", "Trials", `Observed ${unitOf(settings).noun}`], others.map(otherRow)),
  );
}
