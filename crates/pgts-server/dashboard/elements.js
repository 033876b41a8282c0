// The reports' facts and tables, in the same markup. A string only ever becomes a text node.

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child !== false && child != null));
  return node;
}

export const element = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const paragraph = (kind, ...children) => element("p", { class: kind }, ...children);

export const facts = (kind, pairs) =>
  element(
    "dl",
    { class: kind },
    pairs
      .filter(Boolean)
      .map(([name, ...value]) => element("div", {}, element("dt", {}, name), element("dd", {}, ...value))),
  );

const LONGEST_FIGURE = 26;

/** In letters. From the scripts of East Asia on, Unicode's characters are about two wide. */
const widthOf = (content) => (content.textContent ?? content).replace(/[^\0-\u2e7f]/gu, "xx").length;

const kindOf = (content) => (content instanceof SVGElement ? "drawn" : widthOf(content) > LONGEST_FIGURE ? "long" : "");

/** A table, whose rows become cards where it would not fit. */
export function grid(header, rows) {
  const pixels = (content) => ({ drawn: 130, long: 150 })[kindOf(content)] ?? 9 * widthOf(content);
  const column = (name, at) =>
    20 + rows.reduce((most, row) => Math.max(most, pixels(row[at])), Math.max(...name.split(" ").map(pixels)));
  const leastWidth = header.map(column).reduce((a, b) => a + b);
  const cell = (content, at) => element("td", { "data-label": header[at], class: kindOf(content) }, content);
  const head = element(
    "thead",
    {},
    element(
      "tr",
      {},
      header.map((name) => element("th", { scope: "col" }, name)),
    ),
  );
  const body = element(
    "tbody",
    {},
    rows.map((row) => element("tr", {}, row.map(cell))),
  );
  const whole = element("div", { class: "grid" }, element("table", {}, head, body));
  whole.style.fontSize = `${Math.ceil(leastWidth / 50)}px`;
  return whole;
}

export const shareBar = (fraction) =>
  shape(
    "svg",
    { "aria-hidden": true },
    shape("rect", { class: "mark", y: "30%", height: "40%", width: `${100 * fraction}%`, rx: 2 }),
  );

/** Draws intervals on one scale, which holds them all and 0. */
export function intervalBars(intervals) {
  const ends = intervals.flatMap(({ value, low, high }) => [value, low, high]);
  const range = { low: ends.reduce((a, b) => Math.min(a, b), 0), high: ends.reduce((a, b) => Math.max(a, b), 1e-12) };
  const at = (value) => `${3 + (94 * (value - range.low)) / (range.high - range.low)}%`;
  return ({ value, low, high }) =>
    shape(
      "svg",
      { "aria-hidden": true },
      shape("line", { class: "axis", x1: at(0), x2: at(0), y2: "100%" }),
      shape("line", { class: "inner", x1: at(low), x2: at(high), y1: "50%", y2: "50%" }),
      shape("circle", { cx: at(value), cy: "50%", r: 3.5 }),
    );
}

/** A chart that the server has drawn. It is the only markup that is ever parsed, and holds no user's text. */
export const drawn = (markup) => markup && new DOMParser().parseFromString(markup, "text/html").body.firstElementChild;

function copyAttributes(from, to) {
  for (const { name } of [...to.attributes]) if (!from.hasAttribute(name)) to.removeAttribute(name);
  for (const { name, value } of from.attributes) {
    // The page's security policy refuses a style that is set as an attribute.
    if (name === "style") to.style.cssText = value;
    else if (to.getAttribute(name) !== value) to.setAttribute(name, value);
  }
}

/** Changes only what differs, so that focus, clicks and screen readers are left alone. */
export function patch(parent, wanted) {
  for (const [at, node] of wanted.entries()) {
    const old = parent.childNodes[at];
    if (old?.isEqualNode(node)) continue;
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName || node instanceof Text) old.replaceWith(node);
    else {
      copyAttributes(node, old);
      patch(old, [...node.childNodes]);
    }
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

const lastListed = new Map();

/** The items to list in a part. While it has the pointer or the focus, its rows stay where they are, unless its `query` changes. */
export function steady(id, query, items, keyOf) {
  const last = lastListed.get(id);
  let rows = items;
  if (last?.query === query && byId(id).matches(":hover, :focus-within")) {
    const keyed = [...last.rows, ...items].map((item) => [keyOf(item), item]);
    // A map keeps each key's first place, and its last value.
    rows = [...new Map(keyed).values()].slice(0, Math.max(last.rows.length, items.length));
  }
  lastListed.set(id, { query, rows });
  return rows;
}

/** Fills a part of the page, unless text in it is selected. A part is held whole, as its rows may move. */
export function show(id, ...children) {
  const [part, selection] = [byId(id), getSelection()];
  const isHeld = !selection.isCollapsed && selection.containsNode(part, true) && part.hasChildNodes();
  part.classList.toggle("held", isHeld);
  if (!isHeld) patch(part, [...element("div", {}, ...children).childNodes]);
}

/** Each entry is a colour's class, and what it stands for. */
export const legend = (entries) =>
  element(
    "ul",
    { class: "legend" },
    entries.filter(Boolean).map(([kind, text]) => element("li", { class: kind }, element("i", { class: "key" }), text)),
  );

export const asWarnings = (texts) => texts.filter(Boolean).map((text) => paragraph("warning", text));
export const showWarnings = (id, texts) => show(id, asWarnings(texts));

export const field = (label, control) => element("label", {}, element("span", {}, label), control);
