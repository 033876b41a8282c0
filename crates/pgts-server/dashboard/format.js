// Numbers and times as people read them.

export const UNKNOWN = "–";

/** Beside a figure that is this many times as large, a figure reads as 0. */
const NEGLIGIBLE = 1e4;

const written = (options) => (value) =>
  value == null ? UNKNOWN : value.toLocaleString("en", { signDisplay: "negative", ...options(Math.abs(value)) });

/** Three significant digits, in a notation that keeps any size short. */
function digits(size) {
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return { notation: "scientific", maximumSignificantDigits: 3 };
  if (size >= 1e9) return { notation: "compact", maximumSignificantDigits: 3 };
  return size >= 100
    ? { maximumFractionDigits: 0 }
    : { minimumSignificantDigits: size ? 3 : 1, maximumSignificantDigits: 3 };
}

export const beside = (scale, value) => (value != null && NEGLIGIBLE * Math.abs(value) < Math.abs(scale) ? 0 : value);

/** Under one in a million, a rate reads as 0. */
const ofRate = (write) => (value) => write(beside(0.01, value));

export const count = written((size) => ({ maximumFractionDigits: size < 100 ? 1 : 0 }));
export const amount = written(digits);
const signed = written((size) => ({ ...digits(size), signDisplay: "exceptZero" }));
export const percent = ofRate(written(() => ({ style: "percent", maximumSignificantDigits: 3 })));
const rate = ofRate(written((size) => ({ style: "percent", ...digits(100 * size) })));
export const share = written(() => ({ style: "percent", minimumFractionDigits: 1 }));
export const change = written((size) => ({
  style: "percent",
  signDisplay: "exceptZero",
  maximumFractionDigits: size < 0.1 ? 1 : 0,
}));
export const between = (write, { low, high }) =>
  low == null || high == null ? UNKNOWN : `${write(beside(high, low))} to ${write(beside(low, high))}`;
export const some = (texts, most = 5) =>
  new Intl.ListFormat("en-GB").format(
    texts.length > most ? [...texts.slice(0, most), `${count(texts.length - most)} more`] : texts,
  );
export const quoted = (text) => `“${text}”`;
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const moment = (seconds) =>
  new Date(seconds * 1000).toLocaleString("en", { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const sentence = (text) => `${capitalised(text)}.`;

/** The size and the name of the unit that suits a length of time. */
const unitOfTime = (seconds) =>
  [
    [86400, "day"],
    [3600, "hour"],
    [60, "minute"],
  ].find(([size]) => seconds >= 2 * size) ?? [1, "second"];

export function duration(seconds) {
  const [size, unit] = unitOfTime(seconds);
  return counted(Math.round(Math.max(0, seconds) / size), unit);
}

const inPoints = (write) => ofRate((gap) => write(gap == null ? gap : 100 * gap));

const RATES = {
  noun: "rate",
  title: "Reward rate",
  mean: rate,
  gap: inPoints(signed),
  loss: inPoints(amount),
  gapUnit: " points",
};
export const AMOUNTS = { noun: "reward", title: "Mean reward", mean: amount, gap: signed, loss: amount, gapUnit: "" };

export const hasMetrics = ({ metrics }) => Object.keys(metrics ?? {}).length > 0;

/** Each metric's weight in the goal, where it is not 0. */
export function weightsOf({ goal, metrics }) {
  const names = Object.keys(metrics ?? {});
  const named = typeof goal === "string" ? goal : names.length === 1 ? names[0] : "reward";
  const weights = goal && typeof goal === "object" ? Object.entries(goal) : [];
  return new Map(weights.length > 0 ? weights.filter(([, weight]) => weight !== 0) : [[named, 1]]);
}

export const unitOfMetric = ({ metrics, outcome }, name) => ((metrics?.[name] ?? outcome) === "rate" ? RATES : AMOUNTS);

/** How to write a bandit's rewards. Only those from 0 to 1, with no values on the arms, are rates. */
export function unitOf(settings, hasValues = false) {
  const {
    outcome,
    reward_range: [low, high],
  } = settings;
  if (hasValues) return { ...AMOUNTS, noun: "value" };
  if (hasMetrics(settings)) {
    const [[name, weight], ...others] = weightsOf(settings);
    if (weight === 1 && others.length === 0)
      return { ...unitOfMetric(settings, name), noun: name, title: `Mean ${name}` };
    return { ...AMOUNTS, noun: "goal", title: "Mean goal" };
  }
  return outcome === "rate" && low === 0 && high === 1 ? RATES : AMOUNTS;
}
