// What an administrator can do. Each action shows just what it will do, and waits for a confirmation.
// One that destroys something says how much, and waits for the bandit's name to be typed.

import { byId, element, field, grid, paragraph, show, showWarnings } from "./elements.js";
import { count, counted, moment, sentence } from "./format.js";
import { call, routeOf, TYPING_MS } from "./server.js";
import { changeSettings, spelt, stored, storedIn } from "./settings.js";

const LISTED_CHANGES = 10;

/** A time as a `datetime-local` input holds it. */
const localTime = (seconds) =>
  new Date(seconds * 1000 - new Date(seconds * 1000).getTimezoneOffset() * 60000).toISOString().slice(0, 19);

// Each gives its fields, and a `plan`, which turns their values into a description and, if they are complete, a request.
// Each of a plan's `losses` is a function that says what would be destroyed, if anything.
export const ACTIONS = {
  pause: () => ({
    title: "Pause learning",
    plan: () => ({
      route: "/pause",
      says: "The model stays as it is, and goes on deciding. Decisions and rewards are stored, and are learnt when you resume.",
    }),
  }),
  resume: () => ({
    title: "Resume learning",
    plan: () => ({
      route: "/resume",
      says: "All that was stored during the pause is learnt, unless you retract it first.",
    }),
  }),
  retract: (bandit) => ({
    title: "Retract a range",
    fields: [
      ["From", "since", bandit.time - 3600],
      ["Until", "until", bandit.time],
    ].map(([label, name, seconds]) =>
      field(
        `${label} (your local time)`,
        element("input", { name, type: "datetime-local", step: 1, value: localTime(seconds) }),
      ),
    ),
    plan(values) {
      const [since, until] = [values.since, values.until].map((text) => new Date(text).getTime() / 1000);
      if (!(since < until)) return { says: "The range must end after it starts." };
      const loss = async () =>
        `The range holds ${stored(await storedIn(bandit.name, { since, until }))}. This cannot be undone.`;
      return {
        route: "/retractions",
        body: { since, until },
        says: `All from ${moment(since)} to ${moment(until)} is unlearnt, and leaves the export.`,
        losses: [loss],
      };
    },
  }),
  async rollback({ name, learned }) {
    const checkpoints = (await call(routeOf(name, "/checkpoints"))).checkpoints.filter((one) => !one.retracted);
    const about = (one) => `${moment(one.time)} (${one.cause}, ${counted(one.learned, "trial")})`;
    return {
      title: "Roll back",
      fields: [
        field(
          "Checkpoint",
          element(
            "select",
            { name: "id" },
            checkpoints.map((one) => element("option", { value: one.id }, about(one))),
          ),
        ),
      ],
      plan({ id }) {
        const chosen = checkpoints.find((one) => `${one.id}` === id);
        if (!chosen) return { says: "There is no checkpoint to go back to." };
        const loss = () =>
          `The model has learnt ${counted(learned, "trial")}, and is left with ${count(chosen.learned)}. The rest stay in the log, but are not learnt again.`;
        return {
          route: "/rollback",
          body: { checkpoint: chosen.id },
          says: `The model goes back to ${about(chosen)}.`,
          losses: [loss],
        };
      },
    };
  },
  settings: changeSettings,
};

let forgetPlan = () => {};

/** Opens an action's dialog, and calls `done` once the server has carried it out. */
export async function offer(action, bandit, done) {
  const { title, fields = [], plan } = await ACTIONS[action](bandit);
  const [dialog, form, button, consent, name] = ["dialog", "action", "confirm", "consent", "consent-name"].map(byId);
  // The plan for what the fields hold, and whether its losses have been counted.
  let [planned, isWeighed] = [null, false];
  const allow = () => {
    button.disabled = !isWeighed || planned.route == null || (!consent.hidden && name.value.trim() !== bandit.name);
  };
  const weigh = async (weighed) => {
    const losses = (await Promise.all(weighed.losses.map((loss) => loss()))).filter(Boolean);
    if (weighed !== planned) return;
    showWarnings("action-losses", losses);
    consent.hidden = losses.length === 0;
    isWeighed = true;
    allow();
  };
  const replan = () => {
    const fresh = { losses: [], ...plan(Object.fromEntries(new FormData(form))) };
    [planned, isWeighed, name.value, consent.hidden] = [fresh, fresh.losses.length === 0, "", true];
    byId("action-plan").textContent = fresh.says;
    show("action-losses", !isWeighed && paragraph("note", "Counting what this would destroy…"));
    showWarnings("action-warnings", []);
    allow();
    const fail = (error) => {
      if (fresh !== planned) return;
      show("action-losses");
      showWarnings("action-warnings", [sentence(error.message)]);
    };
    if (!isWeighed) setTimeout(() => fresh === planned && weigh(fresh).catch(fail), TYPING_MS);
  };
  form.oninput = (event) => (event.target === name ? allow() : replan());
  form.onsubmit = async (event) => {
    event.preventDefault();
    const { route, method = "POST", body, mistake } = planned;
    if (mistake) return showWarnings("action-warnings", [mistake]);
    button.disabled = true;
    try {
      await call(routeOf(bandit.name, route), { method, body });
      dialog.close();
      done();
    } catch (error) {
      const doubt = error.status ? "" : " The change may have been made all the same: check the list of changes.";
      showWarnings("action-warnings", [sentence(error.message) + doubt]);
      allow();
    }
  };
  // A count that is still under way must not reach the next dialog.
  forgetPlan();
  forgetPlan = () => (planned = null);
  byId("action-title").textContent = `${title}: ${bandit.name}`;
  byId("action-fields").replaceChildren(...fields);
  byId("consent-label").textContent = `To go ahead, type ${bandit.name}`;
  replan();
  dialog.showModal();
}

export function showActions(bandit, audit) {
  byId("actions").hidden = !audit;
  byId("pause").hidden = bandit.paused;
  byId("resume").hidden = !bandit.paused;
  const details = (detail) =>
    Object.entries(detail ?? {})
      .map(
        ([name, value]) =>
          `${name}: ${["since", "until"].includes(name) && typeof value === "number" ? moment(value) : spelt(value)}`,
      )
      .join(", ");
  const rows = (audit?.changes ?? [])
    .slice(0, LISTED_CHANGES)
    .map(({ time, action, detail, key }) => [moment(time), action, details(detail), key]);
  show("changes", rows.length > 0 && grid(["Latest changes", "Action", "Details", "Key"], rows));
}
