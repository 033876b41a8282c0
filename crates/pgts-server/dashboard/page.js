// Fetches a bandit's state every few seconds, and shows it.

import { ACTIONS, offer, showActions } from "./actions.js";
import { MOST_ARMS, SOME_ARMS, showArms } from "./arms.js";
import { limitWarnings, showCost } from "./cost.js";
import { showDecision } from "./decision.js";
import { showEmpty, sizeOf } from "./demo.js";
import { byId, element, patch, show, showWarnings } from "./elements.js";
import { eventWarnings, listsEvents, showEvents } from "./events.js";
import { moment, some } from "./format.js";
import { hasHoldout, loadLift, showLift } from "./lift.js";
import { showMotion } from "./motion.js";
import { showCounts, showDelays, showState, showTraffic } from "./overview.js";
import { call, moveTo, place, routeOf, TYPING_MS } from "./server.js";
import { loadTests, showTests } from "./tests.js";
import { warningsOf } from "./warnings.js";

const REFRESH_MS = 2000;
const DEFAULT_PERIOD = "24h";
const INPUTS = { search: "arm-search", tests: "test-search", decision: "decision-id" };

/** The bandit on the page, and when it was fetched. */
let shown = null;

function showPlace(bandits) {
  const { name, period = DEFAULT_PERIOD, ...rest } = place();
  const names = new Set([...bandits.map((bandit) => bandit.name), name]);
  patch(
    byId("bandit"),
    [...names].map((value) => element("option", { value }, value)),
  );
  if (![...byId("period").options].some((option) => option.value === period))
    byId("period").append(element("option", { value: period }, period));
  for (const [id, value] of [
    ["bandit", name],
    ["period", period],
    ...Object.entries(INPUTS).map(([key, id]) => [id, rest[key] ?? ""]),
  ]) {
    if (byId(id).value !== value) byId(id).value = value;
  }
  show("name", name || "Decision server");
  document.title = name ? `${name} · pgts` : "pgts";
  byId("unlock").hidden = true;
  byId("choices").hidden = false;
  byId("change-key").hidden = !sessionStorage.getItem("key");
}

/** Fetches all that the page needs, and returns the function that shows it. */
async function load() {
  const [{ bandits }, caller] = await Promise.all([call("bandits"), call("key")]);
  if (!place().name && bandits.length) moveTo({ name: bandits.reduce((a, b) => (sizeOf(b) > sizeOf(a) ? b : a)).name });
  const { name, period = DEFAULT_PERIOD, search = "", arms, decision: id } = place();
  const bandit = bandits.find((bandit) => bandit.name === name);
  if (!bandit) {
    return () => {
      showPlace(bandits);
      byId("data").hidden = true;
      shown = null;
      showWarnings("alarms", []);
      showWarnings("warnings", [
        name ? `There is no bandit named “${name}”, or this key may not read it.` : "This key may read no bandit.",
      ]);
    };
  }
  const query = new URLSearchParams({ period, search, arms: arms === "all" ? MOST_ARMS : SOME_ARMS });
  const isAdmin = caller.role === "admin";
  // One part's failure must not hide the rest, least of all a failure of learning.
  const problems = [];
  const part = (what, promise) => promise.catch((error) => void problems.push({ what, cause: error.message }));
  const [insight, charts, events, lift, tests, audit, decision] = await Promise.all([
    part("the arms", call(routeOf(name, `/insight?${query}`))),
    part(
      "the charts",
      call(routeOf(name, `/charts?${new URLSearchParams({ period, zone: -new Date().getTimezoneOffset() })}`)),
    ),
    listsEvents(bandit.settings) && part("the events", call(routeOf(name, "/events"))),
    part("the lift", loadLift(bandit, period)),
    part("the tests", loadTests(name)),
    isAdmin && call(`audit?${new URLSearchParams({ bandit: name })}`).catch(() => ({ changes: [] })),
    isAdmin && id && call(routeOf(name, `/decisions/${encodeURIComponent(id.trim())}`)).catch((error) => error),
  ]);
  return () => {
    showPlace(bandits);
    const isNew = shown?.bandit.name !== name;
    if (isNew) getSelection().empty();
    shown = { bandit, time: Date.now() / 1000 };
    byId("data").hidden = false;
    byId("data").classList.remove("stale");
    // A part that could not be fetched stays, dimmed, so that the page does not jump.
    for (const [id, fetched] of Object.entries({
      traffic: insight && charts,
      delays: charts,
      motion: charts,
      arms: insight,
      events,
      lift,
      tests,
    })) {
      byId(id).classList.toggle("stale", !fetched);
      if (!fetched && isNew) byId(id).hidden = true;
    }
    showWarnings("alarms", [
      bandit.failure && `Learning has stopped: ${bandit.failure}. Decisions still come from the last good model.`,
      problems.length > 0 && `Cannot update ${some(problems.map(({ what }) => what).sort())}: ${problems[0].cause}.`,
    ]);
    showWarnings("warnings", [
      ...warningsOf(bandit, insight),
      ...limitWarnings(bandit),
      ...(events ? eventWarnings(events) : []),
    ]);
    showCounts(bandit, insight ?? {}, lift && hasHoldout(bandit.settings, lift) && lift.verdict);
    showEmpty(bandit, bandits);
    if (insight && charts) showTraffic(bandit, insight, charts);
    if (insight) showArms(bandit, insight);
    if (events !== undefined) byId("events").hidden = !events;
    if (events) showEvents(events);
    if (lift) showLift(bandit, lift);
    showCost(bandit, lift);
    if (tests) showTests(bandit, tests, insight?.has_context);
    if (charts) showDelays(bandit, charts.delays);
    if (charts) showMotion(bandit, charts);
    showState(bandit);
    showActions(bandit, audit);
    showDecision(bandit, decision, isAdmin);
    restoreScroll();
  };
}

function showFailure(error) {
  if (error.status === 401) {
    byId("unlock").hidden = false;
    byId("data").hidden = byId("choices").hidden = true;
    byId("key").focus();
    showWarnings("alarms", []);
    return showWarnings("warnings", [sessionStorage.getItem("key") && "That key is wrong."]);
  }
  byId("data").classList.add("stale");
  const age = shown ? ` Its figures are from ${moment(shown.time)}.` : "";
  showWarnings("alarms", [`Cannot update this page: ${error.message}.${age} It keeps trying.`]);
}

/** Where the page was before a reload. The browser cannot go back there itself, as the page is empty when it loads. */
let lastScroll = JSON.parse(sessionStorage.getItem("scroll"));

function restoreScroll() {
  if (lastScroll?.name === place().name) scrollTo(0, lastScroll.top);
  lastScroll = null;
}

let latest = 0;
function updateIn(milliseconds) {
  const turn = ++latest;
  setTimeout(() => turn === latest && !document.hidden && update(), milliseconds);
}

async function update() {
  const turn = ++latest;
  const present = await load().catch((error) => () => showFailure(error));
  if (turn !== latest) return;
  updateIn(REFRESH_MS);
  present();
  // Wrong keys are not sent over and over.
  if (!byId("unlock").hidden) latest++;
}

byId("bandit").onchange = (event) =>
  (location.hash = encodeURIComponent(event.target.value) + (place().period ? `?period=${place().period}` : ""));
byId("period").onchange = (event) => {
  moveTo({ period: event.target.value });
  update();
};
for (const [key, id] of Object.entries(INPUTS)) {
  byId(id).oninput = (event) => {
    moveTo({ [key]: event.target.value });
    updateIn(TYPING_MS);
  };
}
for (const action of Object.keys(ACTIONS)) {
  byId(action).onclick = () => offer(action, shown.bandit, update).catch(showFailure);
}
byId("cancel").onclick = () => byId("dialog").close();
byId("unlock-form").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", byId("key").value.trim());
  byId("key").value = "";
  update();
};
byId("change-key").onclick = () => {
  sessionStorage.removeItem("key");
  update();
};
history.scrollRestoration = "manual";
// What is stored as the page closes is sometimes lost.
window.onscroll = () => sessionStorage.setItem("scroll", JSON.stringify({ name: place().name, top: scrollY }));
window.onhashchange = document.onvisibilitychange = update;
update();
