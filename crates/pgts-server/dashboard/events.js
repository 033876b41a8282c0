// The visitors' events that arrive, and why some found no decision.

import { element, grid, paragraph, show } from "./elements.js";
import { count, percent, quoted, some } from "./format.js";
import { LEAST_REWARDS, NOTABLE_SHARE } from "./warnings.js";

/** What can become of an event besides being credited, and what to do if it is common. */
const FATES = {
  unknown_visitor: [
    "had no decision for their visitor",
    "Check that decisions carry the same id as their unit, and that logins are sent to identify.",
  ],
  before_decision: ["came before any decision that could have been the cause", "Check the events' times."],
  late: ["happened after the window", "A longer reward_window would take them in."],
  refused: ["were refused", ""],
  duplicate: ["had come before", ""],
};

export const listsEvents = ({ events }) => Object.keys(events ?? {}).length > 0;
const arrived = (event) => Object.keys(FATES).reduce((sum, fate) => sum + event[fate], event.credited);

/** Many visitors never meet a decision, so only events of which none is credited are a fault, and those that are refused. */
export function eventWarnings({ events }) {
  return events.map((event) => {
    const [commonest] = Object.keys(FATES).toSorted((a, b) => event[b] - event[a]);
    const [fate, advice] = FATES[commonest];
    if (event.refused > NOTABLE_SHARE * arrived(event))
      return `In the last day, ${percent(event.refused / arrived(event))} of ${quoted(event.name)} events were refused: ${event.cause}.`;
    return (
      event.credited === 0 &&
      arrived(event) >= LEAST_REWARDS &&
      `In the last day, no ${quoted(event.name)} event was credited. Most ${fate}. ${advice}`
    );
  });
}

export function showEvents({ events, unlisted, unreadable }) {
  const whyNot = (event) =>
    Object.entries(FATES)
      .filter(([fate]) => event[fate] > 0)
      .map(([fate, [words]]) => `${count(event[fate])} ${event[fate] === 1 ? words.replace("were", "was") : words}`)
      .join("; ");
  const row = (event) => [
    event.name,
    count(arrived(event)),
    count(event.credited),
    arrived(event) === 0 ? "None has come." : whyNot(event),
  ];
  const commonest = (counts, spell) =>
    some(
      Object.entries(counts)
        .sort((a, b) => b[1] - a[1])
        .map(([text, times]) => `${spell(text)} (${count(times)})`),
    );
  const refusals = events
    .filter((event) => event.refused > 0)
    .map((event) => `The latest ${quoted(event.name)} that was refused: ${event.cause}.`);
  const remarks = [
    ...refusals,
    Object.keys(unlisted).length > 0 &&
      `Events that no bandit lists, since this server started: ${commonest(unlisted, quoted)}.`,
    Object.keys(unreadable).length > 0 &&
      `Messages that could not be read, since this server started: ${commonest(unreadable, String)}.`,
  ];
  show(
    "events",
    element("h2", {}, "Are the events arriving?"),
    paragraph(
      "note",
      "In the last day. Each is credited to the latest decision that its visitor was shown before it happened.",
    ),
    grid(["Event", "Arrived", "Credited", "Why not the rest"], events.map(row)),
    remarks.filter(Boolean).map((remark) => paragraph("note", remark)),
  );
}
