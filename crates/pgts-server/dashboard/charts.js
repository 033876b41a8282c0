// The reports' charts, in the same markup. Positions are percentages, so a chart fits any width.

const percentage = (fraction) => `${Math.round(1e4 * fraction) / 100}%`;

/** A range that holds these values, with round numbers to mark on it. */
function scale(values, label) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (high <= low) high = low + 1;
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= (high - low) / 5);
  const [first, last] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  const ticks = Array.from({ length: last - first + 1 }, (_, nth) => (first + nth) * step);
  return { low: first * step, high: last * step, ticks: ticks.map((tick) => [tick, label(tick)]) };
}

function timeScale(low, high) {
  const steps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800];
  const step = steps.find((step) => (high - low) / step <= 6) ?? Math.ceil((high - low) / 6 / 86400) * 86400;
  const zone = new Date(low * 1000).getTimezoneOffset() * 60;
  const ticks = [];
  for (let time = Math.ceil((low - zone) / step) * step + zone; time <= high; time += step) {
    const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...(step < 60 && { second: "2-digit" }) };
    const format = step >= 3600 && (time - zone) % 86400 === 0 ? { month: "short", day: "numeric" } : clock;
    ticks.push([time, new Date(time * 1000).toLocaleString("en", format)]);
  }
  return { low, high, ticks };
}

const along = ({ low, high }, value) => Math.min(1, Math.max(0, (value - low) / (high - low)));

/**
 * `lines` are lists of points {x, value, low, high, hint}, and `spans` are stretches of x to shade.
 * A point is drawn too where it has a hint, so that a line of one point shows.
 */
function chart({ across, up, lines, spans = [], label, title }) {
  const [x, y] = [(value) => along(across, value), (value) => 1 - along(up, value)];
  const edge = (line, side) => line.map((point) => `${100 * x(point.x)},${100 * y(point[side] ?? point.value)}`);
  const level = ([value, text]) => [
    shape("line", { class: "rule", x2: "100%", y1: percentage(y(value)), y2: percentage(y(value)) }),
    shape("text", { class: "y", x: -8, y: percentage(y(value)) }, text),
  ];
  const tick = ([value, text]) => shape("text", { x: percentage(x(value)), y: "100%", dy: 19 }, text);
  const shade = ([from, to]) => shape("rect", { class: "span", x: percentage(x(from)), width: percentage(Math.max(0.004, x(to) - x(from))), height: "100%" });
  const band = (line) => [
    shape("polygon", { points: [...edge(line, "low"), ...edge(line, "high").reverse()].join(" ") }),
    shape("polyline", { points: edge(line, "value").join(" ") }),
    line.length === 1 && shape("polyline", { points: [...edge(line, "low"), ...edge(line, "high")].join(" ") }),
  ];
  const dot = (point) => shape("circle", { cx: percentage(x(point.x)), cy: percentage(y(point.value)), r: 2.5 }, shape("title", {}, point.hint));
  const plot = shape(
    "svg",
    { role: "img", "aria-label": label },
    up.ticks.flatMap(level),
    shape("g", { class: across.ticks.length > 3 ? "ticks many" : "ticks" }, across.ticks.map(tick)),
    spans.map(shade),
    shape(
      "g",
      { class: "series c0" },
      shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, lines.flatMap(band)),
      lines.flat().filter((point) => point.hint).map(dot),
    ),
  );
  return element("figure", {}, element("div", { class: "plot" }, plot), title && paragraph("x-title", title));
}

const shareBar = (fraction) =>
  shape("svg", { "aria-hidden": true }, shape("rect", { class: "mark", y: "30%", height: "40%", width: percentage(fraction), rx: 2 }));

/** Draws intervals on one scale, which holds them all and 0. */
function intervalBars(intervals) {
  const ends = intervals.flatMap(({ value, low, high }) => [value, low, high]);
  const range = { low: ends.reduce((a, b) => Math.min(a, b), 0), high: ends.reduce((a, b) => Math.max(a, b), 1e-12) };
  const at = (value) => percentage(0.03 + 0.94 * along(range, value));
  return ({ value, low, high }) =>
    shape(
      "svg",
      { "aria-hidden": true },
      shape("line", { class: "axis", x1: at(0), x2: at(0), y2: "100%" }),
      shape("line", { class: "inner", x1: at(low), x2: at(high), y1: "50%", y2: "50%" }),
      shape("circle", { cx: at(value), cy: "50%", r: 3.5 }),
    );
}
