// A bandit's counts, its reward over time, its lift and its delays.

import { byId, drawn, element, facts, legend, paragraph, show } from "./elements.js";
import { between, capitalised, change, count, duration, moment, percent, UNKNOWN, unitOf } from "./format.js";

export function showCounts(bandit, { gain, difference, has_values: hasValues }, verdict) {
  const unit = unitOf(bandit.settings, hasValues);
  const [write, estimate, suffix] = gain ? [change, gain, ""] : [unit.gap, difference, unit.gapUnit];
  const advantage =
    estimate && bandit.learned > 0
      ? [write(estimate.value) + suffix, element("small", {}, ` ${between(write, estimate)}`)]
      : [UNKNOWN];
  show(
    "counts",
    facts("facts", [
      ["Decisions", count(bandit.decisions)],
      ["Last decision", bandit.last_decision == null ? UNKNOWN : `${duration(bandit.time - bandit.last_decision)} ago`],
      ["Rewards", count(bandit.rewards)],
      ["Pending", count(bandit.pending)],
      ["Trials learnt", count(bandit.learned)],
      verdict && ["Against the baseline", capitalised(verdict)],
      // A uniform choice would not keep the limits.
      bandit.diagnostics.limits.length === 0 && ["Estimated gain over a uniform choice", ...advantage],
    ]),
  );
}

export function showTraffic(
  { settings, decisions },
  { step, retractions, traffic },
  { traffic: chart, has_open_windows: isOpen },
) {
  const range = ({ since, until }) => ["retracted", `Retracted, and not learnt: ${moment(since)} to ${moment(until)}`];
  const scope = settings.holdout > 0 ? "all visitors, held out or not" : "all decisions";
  byId("traffic").hidden = decisions === 0 && retractions.length === 0;
  show(
    "traffic",
    element("h2", {}, "Is it working?"),
    paragraph(
      "note",
      `${unitOf(settings).title} over ${scope}${traffic.length > 0 ? `, in steps of ${duration(step)}` : ""}, with 90% intervals.`,
    ),
    legend([
      isOpen && traffic.length > 0 && ["c0", "Settled"],
      isOpen && ["c9", "So far: these decisions still wait for their rewards"],
      ...retractions.map(range),
    ]),
    drawn(chart),
  );
}

export function showDelays({ diagnostics: { delays }, settings }, chart) {
  byId("delays").hidden = !(delays && chart);
  if (byId("delays").hidden) return;
  const cutOff = settings.reward_window;
  const missed =
    delays.missed == null
      ? "What the window misses is not known until one has passed."
      : `The window (${cutOff}) is likely to miss ${percent(delays.missed)} of rewards.`;
  show(
    "delays",
    element("h2", {}, "Reward delays"),
    paragraph(
      "note",
      `The share of rewards that have come by each age. ${cutOff ? missed : "There is no cut-off, so none is missed."}`,
    ),
    drawn(chart),
  );
}

export function showState(bandit) {
  const { diagnostics: pool, settings, rewards, late, unmatched, refused } = bandit;
  const measured = (text) => (pool.rows > 0 || pool.folded ? text : UNKNOWN);
  show(
    "pool",
    facts("pairs", [
      ["Kind", settings.model],
      ["Age", duration(bandit.pool_age)],
      ["Version", count(bandit.model_version)],
      ["Trials since the last full refresh", count(pool.pending_trials)],
      ["Hamiltonian acceptance", measured(percent(pool.acceptance))],
      ["Draws", count(settings.draws)],
      ["Rows kept exactly", count(pool.rows) + (pool.folded ? ", and a summary of older ones" : "")],
    ]),
  );
  const part = (value) =>
    count(value) + (value > 0 ? ` (${percent(value / (rewards + late + unmatched + refused))})` : "");
  show(
    "rewards",
    facts("pairs", [
      ["Window", settings.reward_window ?? "no cut-off"],
      ["Accepted", part(rewards)],
      ["Late", part(late)],
      ["Unmatched", part(unmatched)],
      ["Refused", part(refused)],
      settings.learn_early && ["Learnt while still waiting", count(bandit.learned_early)],
      bandit.skipped_arms > 0 && ["Arms skipped, as the catalog lacked them", count(bandit.skipped_arms)],
      ["Events from other systems", count(bandit.events)],
      ["Retention", settings.retention],
    ]),
  );
}
