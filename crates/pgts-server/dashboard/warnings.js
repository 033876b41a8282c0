// What an operator should know at once.

import { counted, duration, percent, some } from "./format.js";

export const NOTABLE_SHARE = 0.05;
export const LEAST_REWARDS = 20;
const LEAST_SILENCE = 60;
/** By chance, one gap between decisions in half a billion is this many times their mean. */
const UNUSUAL_GAP = 20;

/** Whether decisions have stopped, judged by how often they came before. */
function hasStopped({ time, last_decision: last }, { traffic }) {
  if (last == null || time - last < LEAST_SILENCE) return false;
  const decisions = traffic.reduce((sum, step) => sum + step.trials, 0);
  return decisions === 0 || time - last > (UNUSUAL_GAP * (last - traffic[0].time)) / decisions;
}

function aboutFeatures(counts, recent, lead, advice) {
  const all = Object.entries(counts)
    .filter(([name]) => recent.includes(name))
    .sort((a, b) => b[1] - a[1]);
  return (
    all.length > 0 &&
    `${lead}: ${some(all.map(([name, requests]) => `${name} (${counted(requests, "request")} in all)`))}. ${advice}`
  );
}

export function warningsOf(bandit, insight) {
  const { recent, diagnostics } = bandit;
  const sent = recent.rewards + recent.late + recent.unmatched + recent.refused;
  const aboutRewards = (part, what) =>
    sent >= LEAST_REWARDS &&
    part > NOTABLE_SHARE * sent &&
    `In the last hour, ${percent(part / sent)} of rewards ${what}`;
  return [
    bandit.paused && "Learning is paused. Decisions and rewards are still stored.",
    bandit.catching_up && "The learner has yet to apply the latest change.",
    insight &&
      hasStopped(bandit, insight) &&
      `Traffic has stopped: the last decision was ${duration(bandit.time - bandit.last_decision)} ago.`,
    aboutRewards(
      recent.late,
      "came late: they happened after their window, and were not learnt. A longer reward_window would take them in.",
    ),
    aboutRewards(recent.unmatched, "named an unknown decision. Check the ids that the tracker sends."),
    aboutRewards(recent.refused, "were refused. Check them against the bandit's reward_range and outcome."),
    aboutFeatures(
      diagnostics.unknown_features,
      diagnostics.recently_skewed,
      "In the last hour, requests had features that the model did not know",
      "They have no effect until they are learnt. Check their spelling.",
    ),
    aboutFeatures(
      diagnostics.missing_features,
      diagnostics.recently_skewed,
      "In the last hour, requests lacked features that the model learnt from",
      "They count as absent.",
    ),
    aboutFeatures(
      diagnostics.odd_features,
      diagnostics.recently_skewed,
      "In the last hour, some values were unreadable, or not of their feature's usual type",
      "They count as absent.",
    ),
  ];
}
