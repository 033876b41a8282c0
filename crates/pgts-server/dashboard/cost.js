// A bandit's metrics, and how its limits stand.

import { byId, element, grid, paragraph, shareBar, show } from "./elements.js";
import {
  amount,
  between,
  count,
  duration,
  hasMetrics,
  moment,
  share,
  UNKNOWN,
  unitOfMetric,
  weightsOf,
} from "./format.js";
import { hasHoldout, measures } from "./lift.js";

function spellLimit({ metric, limit }, unit) {
  if (limit.total != null) return `${metric}: at most ${amount(limit.total)} in ${duration(limit.per)}`;
  return `${metric}: ${limit.at_least == null ? "at most" : "at least"} ${unit.mean(limit.at_least ?? limit)} a decision`;
}

export function limitWarnings({ settings, diagnostics: { limits } }) {
  const missed = limits.filter((status) => !status.can_be_met);
  return missed.map(
    (status) =>
      `No choice of arms can keep this limit, so the bandit serves what comes closest. ${spellLimit(status, unitOfMetric(settings, status.metric))}.`,
  );
}

function limitRow(settings, status) {
  const { metric, limit, period, decisions, spent, expected, budget, price } = status;
  const [unit, due] = [unitOfMetric(settings, metric), spent + expected];
  const soFar = limit.total == null ? unit.mean(decisions > 0 ? due / decisions : null) : amount(due);
  const used = limit.at_least == null && budget > 0 ? due / budget : null;
  const binding =
    price === 0 ? "It costs nothing now." : `Each further unit of room would gain ${amount(Math.abs(price))}.`;
  const renewal = period ? ` It starts afresh on ${moment(period[1])}.` : "";
  return [
    spellLimit(status, unit),
    soFar,
    share(used),
    used == null ? "" : shareBar(Math.min(Math.max(used, 0), 1)),
    (status.can_be_met ? binding : "It cannot be met.") + renewal,
  ];
}

function metricRows({ settings, learned, diagnostics }, lift) {
  const weights = weightsOf(settings);
  return Object.keys(settings.metrics).map((name) => {
    const [total, unit] = [diagnostics.metrics[name] ?? 0, unitOfMetric(settings, name)];
    const row = [
      name,
      weights.has(name) ? `${weights.get(name)}` : UNKNOWN,
      (unit.gapUnit ? count : amount)(total),
      unit.mean(learned > 0 ? total / learned : null),
    ];
    if (!lift) return row;
    const [gap] = Object.hasOwn(lift.metrics, name) ? measures(lift.metrics[name], unit) : [];
    return gap?.value == null
      ? [...row, UNKNOWN, UNKNOWN]
      : [...row, gap.unit.gap(gap.value) + gap.unit.gapUnit, between(gap.unit.gap, gap)];
  });
}

export function showCost(bandit, anyLift) {
  const {
    settings,
    diagnostics: { limits },
  } = bandit;
  const lift = anyLift && hasHoldout(settings, anyLift) ? anyLift : null;
  const compared = lift ? [`Against the baseline, a ${lift.per_unit ? "visitor" : "decision"}`, "95% interval"] : [];
  byId("cost").hidden = !hasMetrics(settings) && limits.length === 0;
  show(
    "cost",
    element("h2", {}, "What does it cost?"),
    limits.length > 0 &&
      paragraph(
        "note",
        "A limit counts what has been spent, and what is expected of decisions that still wait for their rewards.",
      ),
    limits.length > 0 &&
      grid(
        ["Limit", "So far", "Used", "", "Effect on the goal"],
        limits.map((status) => limitRow(settings, status)),
      ),
    hasMetrics(settings) && paragraph("note", "Each metric, over the decisions that no longer wait for their rewards."),
    hasMetrics(settings) &&
      grid(["Metric", "Weight in the goal", "Total", "For each trial", ...compared], metricRows(bandit, lift)),
  );
}
