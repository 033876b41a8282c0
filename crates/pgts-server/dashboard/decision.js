// One decision: what was shown, who chose it, and what it earned.

import { byId, facts, grid, intervalBars, paragraph, show } from "./elements.js";
import { amount, count, counted, moment, percent, quoted, sentence } from "./format.js";

const LISTED_REASONS = 8;

function earned(earnings, namesArms = false) {
  const spell = ({ arm, metric, value }) =>
    [metric, Number(value.toPrecision(12)), namesArms && `for ${quoted(arm)}`]
      .filter((word) => word || word === 0)
      .join(" ");
  return earnings.map(spell).join(", ") || "none";
}

function howChosen({ arm, options, choice: { by, chance, favourite, favourite_chance: favouriteChance } }) {
  const shown = options.length > 0 ? "this page" : quoted(arm);
  if (by === "holdout") return `This visitor was held out, so your baseline chose ${shown}. The model had no say.`;
  if (by === "other")
    return `The model did not choose ${shown}. Another system did, or a client that had no model yet.`;
  if (options.length > 0) return "The bandit chose this page. An option with a low propensity was being explored.";
  if (chance == null) return `The bandit chose ${quoted(arm)}. Whether it was exploring was not recorded.`;
  if (favourite != null)
    return `The bandit was exploring: it gave ${quoted(arm)} a chance of ${percent(chance)}, and ${quoted(favourite)} ${percent(favouriteChance)}.`;
  if (chance > 0.5) return `The bandit preferred ${quoted(arm)}, and gave it a chance of ${percent(chance)}.`;
  return `The bandit had no clear favourite. It gave ${quoted(arm)} a chance of ${percent(chance)}, and no other arm more.`;
}

/** Splits the served arm's lead by feature. A lead is a logarithm, so it is shown as a factor. */
function reasons(arm, { runner_up: rival, lead, base, contributions }, isRatio) {
  const factor = (logarithm) => amount(Math.exp(logarithm));
  const parts = contributions.toSorted((a, b) => Math.abs(b.lead) - Math.abs(a.lead));
  const rest = parts.slice(LISTED_REASONS);
  const rows = [
    ["The arms, for a typical visitor", base],
    ...parts
      .slice(0, LISTED_REASONS)
      .map((part) => [part.of_context ? part.feature : `The arms' ${part.feature}`, part.lead]),
    ...(rest.length ? [[counted(rest.length, "other feature"), rest.reduce((sum, part) => sum + part.lead, 0)]] : []),
  ];
  const bar = intervalBars(rows.map(([, value]) => ({ value, low: 0, high: 0 })));
  const standing =
    lead < 0
      ? `ranks ${quoted(arm)} behind ${quoted(rival)}, with`
      : `gives ${quoted(arm)}, against the next best arm ${quoted(rival)},`;
  return [
    paragraph(
      "note",
      `Today's model, which may differ from the one that decided, ${standing} ${factor(lead)} times the ${isRatio ? "expected reward" : "odds"}. These factors multiply to that.`,
    ),
    grid(
      ["Reason", "Factor", ""],
      rows.map(([name, value]) => [name, `×${factor(value)}`, bar({ value, low: 0, high: value })]),
    ),
  ];
}

export function showDecision({ settings }, decision, isAdmin) {
  byId("lookup").hidden = !isAdmin;
  if (!decision || decision instanceof Error)
    return show("decision", decision && paragraph("empty", sentence(decision.message)));
  const {
    time,
    arm,
    propensity,
    group,
    status,
    earnings,
    ranking,
    options,
    model_version: version,
    context,
    arms,
    explanation,
  } = decision;
  const isRatio = settings.outcome === "amount" || arms.some((one) => one.value != null);
  const slot = (place, at) => [
    `${at + 1}`,
    place.arm,
    percent(place.propensity),
    earned(earnings.filter((one) => one.arm === place.arm)),
  ];
  const isRanking = ranking.length > 1;
  show(
    "decision",
    facts("pairs", [
      ["Made", moment(time)],
      !isRanking && options.length === 0 && ["Arm", arm],
      !isRanking && ["Propensity", percent(propensity)],
      ["Group", group],
      ["Status", status.replace("_", " ")],
      ["Reward", earned(earnings, isRanking || earnings.some((one) => one.arm !== arm))],
      ["Model version", count(version)],
      ["Context", JSON.stringify(context ?? {})],
    ]),
    isRanking && grid(["Slot", "Arm", "Propensity", "Reward"], ranking.map(slot)),
    options.length > 0 &&
      grid(
        ["Factor", "Option", "Propensity"],
        options.map((one) => [one.factor, one.option, percent(one.propensity)]),
      ),
    paragraph("conclusion", isRanking ? "This is about the first slot. " : "", howChosen(decision)),
    decision.choice.by === "bandit" && explanation?.runner_up != null && reasons(arm, explanation, isRatio),
  );
}
