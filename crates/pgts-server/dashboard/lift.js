// Whether the bandit earns more than the baseline, by the holdout's measure.

import { asWarnings, byId, element, grid, paragraph, show } from "./elements.js";
import { AMOUNTS, between, count, percent, unitOf } from "./format.js";
import { call, routeOf } from "./server.js";

/** A period is dearer to count than all time, so its lift is fetched only this often. */
const PERIOD_MS = 30000;

let lastPeriod = null;

export const hasHoldout = (settings, { groups }) => settings.holdout > 0 || groups.baseline.decisions > 0;

/** The lift of all time, with that of the period as `recent`. */
export async function loadLift({ name, settings }, period) {
  const whole = await call(routeOf(name, "/lift"));
  if (!hasHoldout(settings, whole)) return whole;
  const key = `${name} ${period} ${Math.floor(Date.now() / PERIOD_MS)}`;
  if (lastPeriod?.key !== key)
    lastPeriod = { key, lift: await call(routeOf(name, `/lift?${new URLSearchParams({ period })}`)), of: whole.groups };
  const { lift, of: groups } = lastPeriod;
  const leavesSomeOut = ["bandit", "baseline"].some((group) => lift.groups[group].decisions < groups[group].decisions);
  return { ...whole, recent: leavesSomeOut ? lift : null };
}

/** A gain's figures for each visitor, if there are units, and for each decision. The verdict rests on the first. */
export function measures({ per_unit: perUnit, difference }, unit) {
  return [perUnit && { ...perUnit, each: "visitor", unit: AMOUNTS }, { ...difference, each: "decision", unit }].filter(
    Boolean,
  );
}

function conclusionOf(lift, [{ each, unit, ...gap }]) {
  const answer = {
    better: "Better: the bandit earns more than the baseline.",
    worse: "Worse: the bandit earns less than the baseline.",
  }[lift.verdict];
  const interval = gap.low == null ? "" : ` (95% interval: ${between(unit.gap, gap)})`;
  const figures =
    gap.value == null ? "" : ` The difference is ${unit.gap(gap.value)}${unit.gapUnit} a ${each}${interval}.`;
  return (answer ?? `Undecided: ${lift.reason}.`) + figures;
}

export function showLift({ settings, decisions }, lift) {
  byId("lift").hidden = decisions === 0;
  const title = element("h2", {}, "Is it better?");
  if (!hasHoldout(settings, lift)) {
    return show(
      "lift",
      title,
      paragraph(
        "note",
        "Set a holdout to send a share of visitors to your present rule. This section then says whether the bandit earns more.",
      ),
    );
  }
  const [whole, recent] = [lift, lift.recent].map((gain) => (gain ? measures(gain, unitOf(settings)) : []));
  const row =
    (when) =>
    ({ each, unit, ...gap }) => [
      `For each ${each}${when}`,
      unit.mean(gap.bandit),
      unit.mean(gap.baseline),
      unit.gap(gap.value) + (gap.value == null ? "" : unit.gapUnit),
      between(unit.gap, gap),
    ];
  const sizes = (name, size) => [name, count(lift.groups.bandit[size]), count(lift.groups.baseline[size]), "", ""];
  const rows = [
    ...whole.map(row("")),
    ...recent.map(row(`, last ${byId("period").selectedOptions[0].text}`)),
    ...(lift.per_unit ? [sizes("Visitors", "units")] : []),
    sizes("Decisions", "decisions"),
  ];
  const visitors = lift.per_unit
    ? " It is for each visitor, whether or not they came back, since an arm can change how often they do."
    : "";
  show(
    "lift",
    title,
    paragraph(
      "note",
      `The holdout is ${percent(settings.holdout)}. The verdict covers all its time, and holds however often you look.${visitors}${lift.catching_up ? " It is still being counted." : ""}`,
    ),
    asWarnings(lift.warnings),
    paragraph("conclusion", conclusionOf(lift, whole)),
    grid([unitOf(settings).title, "Bandit", "Baseline", "Difference", "95% interval"], rows),
  );
}
