// Small pieces that every view uses.

import { h } from "./dom.js";

/** @param {number} number */
export function count(number) {
  return new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format(number);
}

/** @param {number} millis */
export function span(millis) {
  const seconds = Math.max(0, millis / 1000);
  if (seconds < 60) return `${seconds < 10 ? seconds.toFixed(1) : Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/** @param {number} at */
export function ago(at) {
  return Date.now() - at < 60_000 ? "just now" : `${span(Date.now() - at)} ago`;
}

/**
 * @param {number} number
 * @param {string} thing
 */
export function plural(number, thing) {
  return `${number} ${thing}${number === 1 ? "" : "s"}`;
}

/**
 * A word with a dot in the colour of its state.
 * @param {string} state
 * @param {string} [words]
 */
export function pill(state, words = state.replaceAll("_", " ")) {
  return h("span.pill", { class: `is-${state}` }, words);
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {Record<string, Json>} [props]
 */
export function button(label, onclick, props) {
  return h("button", { type: "button", key: label, onclick, ...props }, label);
}

/**
 * @param {string} label
 * @param {Child} control
 * @param {Child} [help]
 */
export function field(label, control, help) {
  return h("label.field", { key: label }, h("span", null, label), control, help && h("small", null, help));
}

/**
 * @param {string} label
 * @param {Child[]} heads
 * @param {Child[][]} rows
 */
export function table(label, heads, rows) {
  const head = h("thead", null, h("tr", null, heads.map((cell) => h("th", { scope: "col" }, cell))));
  const body = rows.map((row) => h("tr", null, row.map((cell) => h("td", null, cell))));
  return h("div.scroller", { tabindex: 0, role: "region", "aria-label": label }, h("table", null, head, h("tbody", null, body)));
}

/** @param {Failure} failure */
export function trouble({ message, hint }) {
  return h("p.trouble", null, message, hint && h("small", null, hint));
}

/**
 * @param {string} headline
 * @param {...Child} rest
 */
export function empty(headline, ...rest) {
  return h("div.empty", null, h("strong", null, headline), h("p", null, rest));
}

/**
 * @template T
 * @param {{ value?: T, failure?: Failure }} answer
 * @param {(value: T) => Child} show
 */
export function whenLoaded({ value, failure }, show) {
  if (failure) return trouble(failure);
  return value === undefined ? h("p.quiet", null, "Loading…") : show(value);
}

/**
 * @param {string} title
 * @param {...Child} rest
 */
export function page(title, ...rest) {
  return h("div.page", { key: title }, h("h1", null, title), rest);
}

/**
 * A form's fields by name, without the empty ones.
 * @param {HTMLFormElement} form
 * @returns {Record<string, string>}
 */
export function fieldsOf(form) {
  const entries = [...new FormData(form)];
  return Object.fromEntries(entries.flatMap(([name, value]) => (typeof value === "string" && value.trim() ? [[name, value]] : [])));
}
