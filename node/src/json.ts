/** JavaScript's values as the JSON that the server takes. */

import { invalid } from "./native.js";
import type { Features } from "./types.js";

/** An escaped backslash, or the escape of half a character, which is all that `stringify` escapes so. */
const ESCAPE = /\\(?:\\|ud[89a-f][0-9a-f]{2})/g;

/** Half of a character, as `slice` can leave, becomes U+FFFD. */
export function toJson(value: object): string {
  let text: string;
  try {
    text = JSON.stringify(value);
  } catch {
    text = JSON.stringify(value, (_, item) => (typeof item === "bigint" ? String(item) : item));
  }
  if (!text.includes("\\ud")) return text;
  return text.replace(ESCAPE, (found) => (found.length > 2 ? "\\ufffd" : found));
}

/** JSON would turn NaN into null, which means that nothing was given. */
export function finite<T>(name: string, value: T): T {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw invalid(`${name} is ${value}, but must be finite`);
  }
  return value;
}

/** The entries of a Map are no properties, so it would pass for an empty object. */
export function record<T>(name: string, given: Readonly<Record<string, T>>): Record<string, T> {
  if (given instanceof Map) return Object.fromEntries(given);
  if (typeof given !== "object" || Array.isArray(given)) throw invalid(`${name} must be an object`);
  return given;
}

/** An invalid date would also turn into null. */
export function timed<T extends { time?: Date | number }>(options: T): T {
  const { time } = options;
  return { ...options, time: finite("`time`", time instanceof Date ? +time / 1000 : time) };
}

export function isVector(value: unknown): value is ArrayLike<number> {
  if (ArrayBuffer.isView(value)) return typeof (value as Float64Array)[0] === "number";
  return Array.isArray(value) && value.length > 0 && value.every((x) => typeof x === "number");
}

/** No value fails a decision. One that no feature can have is sent as `{}`, which counts as odd. */
export function plain(value: unknown): unknown {
  if (typeof value === "bigint") return Number(value);
  if (typeof value !== "object" || value === null) return value;
  if (isVector(value)) return Array.from(value);
  const items = value instanceof Set ? [...value] : value;
  return Array.isArray(items) && items.every((item) => typeof item === "string") ? items : {};
}

export function plainFeatures(given: Features): object {
  const features = record("features", given);
  const all: Record<string, unknown> = {};
  for (const name of Object.keys(features)) all[name] = plain(features[name]);
  return all;
}

export function camelCased<T>(fields: object): T {
  const camel = (name: string) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const entries = Object.entries(fields).map(([name, value]) => [camel(name), value]);
  return Object.fromEntries(entries);
}
