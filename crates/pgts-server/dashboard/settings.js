// The form for a bandit's settings. The server's OpenAPI document describes each, so a new one needs nothing here.

import { element, field } from "./elements.js";
import { count, counted, moment, quoted, sentence, some } from "./format.js";
import { call, routeOf } from "./server.js";

export const spelt = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const typesOf = (schema) => [schema.type ?? []].flat();

const takesText = (schema) => typesOf(schema).includes("string") && !typesOf(schema).includes("object");

/** What was typed for a setting: JSON, or else text such as `10m`. Nothing means null. */
function typed(text) {
  try {
    return JSON.parse(text.trim() || "null");
  } catch {
    return text.trim();
  }
}

function range({ minimum, maximum }) {
  if (minimum == null) return "";
  return maximum == null ? `, at least ${minimum}` : ` from ${minimum} to ${maximum}`;
}

/** What a setting takes, in words. */
function expected(schema) {
  const words = {
    integer: `a whole number${range(schema)}`,
    number: `a number${range(schema)}`,
    string: "text",
    array: "two numbers, such as [0, 1]",
    object:
      schema.additionalProperties?.type === "number"
        ? 'names with numbers, such as {"name": 1}'
        : 'JSON, such as {"name": …}',
    null: "empty",
  };
  return typesOf(schema)
    .map((type) => words[type])
    .join(", or ");
}

/** Whether a value has a type that a setting takes. The server checks the rest. */
function fits(value, schema = {}) {
  const checks = {
    integer: () => Number.isSafeInteger(value) && value >= 0,
    array: () =>
      Array.isArray(value) &&
      value.length === (schema.maxItems ?? value.length) &&
      value.every((item) => fits(item, schema.items)),
    object: () =>
      value?.constructor === Object && Object.values(value).every((item) => fits(item, schema.additionalProperties)),
    null: () => value === null,
  };
  const types = typesOf(schema);
  return types.length === 0 || types.some((type) => checks[type]?.() ?? typeof value === type);
}

function settingField(name, value, schema) {
  const choices = schema.type === "boolean" ? ["true", "false"] : schema.enum;
  const [text, about] = [value === null ? "" : spelt(value), { name, "aria-describedby": `about-${name}` }];
  const option = (choice) => element("option", choice === text ? { selected: "" } : {}, choice);
  const control = choices
    ? element("select", about, choices.map(option))
    : typesOf(schema).includes("object")
      ? element("textarea", { ...about, placeholder: "none", rows: 1 }, text)
      : element("input", { ...about, value: text, placeholder: "none" });
  const isNumber = ["integer", "number"].includes(schema.type);
  const help = [schema.description?.replaceAll("`", ""), isNumber && sentence(expected(schema))]
    .filter(Boolean)
    .join(" ");
  return element("div", { class: "setting" }, field(name, control), element("small", { id: `about-${name}` }, help));
}

export const storedIn = (name, query) => call(routeOf(name, `/stored?${new URLSearchParams(query)}`));
export const stored = ({ count: found, is_cut: isCut }) =>
  `${isCut ? "over " : ""}${count(found)} stored ${found === 1 ? "decision or event" : "decisions and events"}`;

/** If a length of time has been cut, what is older than the new one. */
async function cutOff(name, old, wanted) {
  if (wanted === null) return null;
  const [before, after] = await Promise.all([old, wanted].map((span) => span && storedIn(name, { older_than: span })));
  return !before || after.until > before.until + 1 ? after : null;
}

/** For each setting that can destroy something, what a new value would destroy. */
const LOSSES = {
  async retention({ name, settings }, wanted) {
    const older = await cutOff(name, settings.retention, wanted);
    return (
      older &&
      `This deletes the log and the checkpoints from before ${moment(older.until)}, which is ${stored(older)}. They can then be neither exported nor retracted. This cannot be undone.`
    );
  },
  async reward_window({ name, settings, pending }, wanted) {
    const older = pending > 0 && (await cutOff(name, settings.reward_window, wanted));
    return (
      older?.count > 0 &&
      `This closes the windows of up to ${counted(Math.min(pending, older.count), "waiting decision")} at once. Rewards that they earn later are not learnt.`
    );
  },
  metrics({ diagnostics: { metrics }, learned }, wanted) {
    const kept = Object.keys(wanted ?? {});
    const dropped = Object.keys(metrics).filter((name) => !(kept.length > 0 ? kept : ["reward"]).includes(name));
    return (
      learned > 0 &&
      dropped.length > 0 &&
      `This drops what ${counted(learned, "trial")} have taught about ${some(dropped.map(quoted))}. The log keeps the values.`
    );
  },
  max_rows: ({ diagnostics: { rows } }, wanted) =>
    wanted < rows &&
    `This folds ${count(rows - wanted)} or more of the model's ${count(rows)} rows into an approximate summary.`,
  max_coefficients: ({ diagnostics: { coefficients } }, wanted) =>
    wanted < coefficients &&
    `This drops ${count(coefficients - wanted)} or more of the model's ${count(coefficients)} coefficients.`,
  retire_after: (_, wanted) =>
    wanted !== null &&
    `Every arm that has gone unseen for ${typeof wanted === "number" ? counted(wanted, "event") : wanted} loses its own history, and is new if it comes back.`,
};

export async function changeSettings(bandit) {
  const { settings } = bandit;
  const schemas = (await call("../openapi.json")).components.schemas.Settings.properties;
  return {
    title: "Change settings",
    fields: Object.entries(settings).map(([name, value]) => settingField(name, value, schemas[name])),
    plan(values) {
      const changes = Object.entries(values)
        .map(([name, text]) => [name, typed(text)])
        .filter(([name, value]) => spelt(value) !== spelt(settings[name]));
      if (changes.length === 0) return { says: "Nothing has been changed yet." };
      // The server says best what is wrong with a text, such as a length of time.
      const [wrong] = changes.find(([name, value]) => !takesText(schemas[name]) && !fits(value, schemas[name])) ?? [];
      const shown = (value) => (value === null ? "none" : spelt(value));
      return {
        route: "",
        method: "PATCH",
        body: Object.fromEntries(changes),
        says: `This changes ${changes.map(([name, value]) => `${name} from ${shown(settings[name])} to ${shown(value)}`).join(", ")}.`,
        mistake: wrong && `${wrong} must be ${expected(schemas[wrong])}.`,
        losses: wrong
          ? []
          : changes
              .filter(([name]) => name in LOSSES)
              .map(
                ([name, value]) =>
                  () =>
                    LOSSES[name](bandit, value),
              ),
      };
    },
  };
}
