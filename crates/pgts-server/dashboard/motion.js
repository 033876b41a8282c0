// What has changed in the world: how fast things move, and the arms' levels over time.

import { byId, drawn, element, legend, paragraph, show } from "./elements.js";
import { counted, hasMetrics, percent, quoted, some, unitOf, weightsOf } from "./format.js";

/** A change in log odds, as a share of a small rate. */
const relative = (logOdds) => percent(Number(Math.abs(Math.expm1(logOdds)).toPrecision(2)));

function movements({ tide, arms, tastes, age, broken }) {
  const [oldest, aged] = age.at(-1) ?? [];
  return [
    broken.length > 0 &&
      `${some(broken.map(quoted))} ${broken.length === 1 ? "is" : "are"} probably far from the usual level just now, as when a page has failed.`,
    tide > 0 && `All arms rise and fall together, by about ${relative(tide)} in 10,000 trials.`,
    arms > 0 && `The arms move against each other, by about ${relative(arms)} in 10,000 trials.`,
    Object.keys(tastes).length > 0 && `Which arm suits whom is changing, by ${some(Object.keys(tastes))}.`,
    Boolean(aged) &&
      `An arm ${aged < 0 ? "loses" : "gains"} about ${relative(aged)} in the ${counted(Math.round(oldest), "trial")} after it is first offered.`,
  ].filter(Boolean);
}

export function showMotion({ diagnostics: { motion }, learned, settings }, { levels, level_arms: arms }) {
  const found = movements(motion);
  byId("motion").hidden = learned === 0 || settings.model === "linear";
  const title = element("h2", {}, "What has changed?");
  if (found.length === 0)
    return show("motion", title, paragraph("note", "Nothing so far: the data show no change in any arm's reward."));
  const [leading] = [...weightsOf(settings)].reduce((a, b) => (b[1] > a[1] ? b : a));
  const level =
    settings.outcome === "amount" || hasMetrics(settings) ? `chance of any ${leading}` : unitOf(settings).noun;
  show(
    "motion",
    title,
    paragraph("conclusion", [...found, "The bandit follows this by itself."].join(" ")),
    paragraph(
      "note",
      `The busiest arms' ${level} for an average visitor, as the bandit saw it at each moment of its life.`,
    ),
    legend(arms.map((arm, at) => [`c${at}`, arm])),
    drawn(levels),
  );
}
