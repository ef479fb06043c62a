// Plan limits, and tokens over time.

import { query } from "../api.js";
import { h, redraw } from "../dom.js";
import { ago, button, count, empty, page, span, whenLoaded } from "../parts.js";

/** @typedef {{ at: number, agent: string, tokens: number, usd: number }} Spend */
/** @typedef {{ name: string, used_percent?: number, resets_at?: number }} LimitWindow */

const HOUR = 3_600_000;
const RANGES = [{ label: "24 hours", bars: 24, step: HOUR }, { label: "7 days", bars: 28, step: 6 * HOUR }, { label: "30 days", bars: 30, step: 24 * HOUR }];

/** @param {LimitWindow} window */
function limitBar({ name, used_percent: percent, resets_at: reset }) {
  const hasReset = reset !== undefined && reset <= Date.now();
  const used = hasReset ? 0 : percent;
  const words = [used !== undefined && `${Math.round(used)}% used`, reset && (hasReset ? "has reset" : `resets in ${span(reset - Date.now())}`)];
  return h("div.limit", null,
    h("p.row", null, h("span.gap", null, name.replaceAll("_", " ")), h("span.quiet", null, words.filter(Boolean).join(" · "))),
    used !== undefined && h("div.bar", { role: "meter", "aria-label": name, "aria-valuenow": used }, h("div", { class: used >= 90 && "is-failed", style: `width: ${Math.min(100, used)}%` })));
}

/** @param {Json} limits */
function accountCard({ agent, account, machine, windows, input_tokens: read, output_tokens: written, total_cost_usd: cost, reported_at: at }) {
  return h("section.card.stack", null,
    h("header", null, h("h3", null, `${agent} on ${machine}`), h("span.quiet", null, account)),
    windows.map(limitBar),
    h("p.quiet", null, `${count(read)} tokens in, ${count(written)} out`, cost > 0 && ` · $${cost.toFixed(2)}`, at && ` · limits as of ${ago(at)}`));
}

/**
 * @param {Spend[]} all
 * @param {{ bars: number, step: number }} range
 */
function plot(all, { bars, step }) {
  const zone = new Date().getTimezoneOffset() * 60_000;
  const first = (Math.floor((Date.now() - zone) / step) - bars + 1) * step + zone;
  const spent = all.filter(({ at }) => at >= first);
  if (spent.length === 0) return empty("No turn has ended in that time");
  const agents = [...new Set(spent.map(({ agent }) => agent))].toSorted();
  const total = (/** @type {Spend[]} */ some, /** @type {"tokens" | "usd"} */ what = "tokens") => some.reduce((sum, one) => sum + one[what], 0);
  const slots = Array.from({ length: bars }, (_, nth) => spent.filter(({ at }) => Math.floor((at - first) / step) === nth));
  const most = Math.max(1, ...slots.map((slot) => total(slot)));
  const when = (/** @type {number} */ nth) => new Date(first + nth * step).toLocaleString([], step === HOUR ? { hour: "numeric" } : { month: "short", day: "numeric" });
  const of = (/** @type {Spend[]} */ some, /** @type {string} */ agent) => some.filter((one) => one.agent === agent);
  const column = (/** @type {Spend[]} */ slot, /** @type {number} */ nth) =>
    h("div", { title: `${when(nth)}: ${count(total(slot))} tokens` },
      agents.map((agent, series) => h("div", { class: `series-${series % 6}`, style: `height: ${(100 * total(of(slot, agent))) / most}%` })));
  const legend = agents.map((agent, series) => {
    const usd = total(of(spent, agent), "usd");
    return h("span", null, h("i", { class: `series-${series % 6}` }), `${agent}: ${count(total(of(spent, agent)))}`, usd > 0 && `, $${usd.toFixed(2)}`);
  });
  return [
    h("p.quiet", null, `${count(most)} tokens`),
    h("div.plot", { role: "img", "aria-label": "Tokens over time, by agent" }, slots.map(column)),
    h("p.axis.quiet", null, [0, bars >> 1, bars - 1].map((nth) => h("span", null, when(nth)))),
    h("p.legend", null, legend),
  ];
}

/** @returns {View} */
export function usage() {
  /** @type {[ReturnType<typeof query<Json[]>>, ReturnType<typeof query<Spend[]>>]} */
  const [limits, spent] = [query("limits"), query("usage")];
  const timer = setInterval(() => [limits, spent].forEach((answer) => answer.refresh()), 30_000);
  let range = /** @type {typeof RANGES[number]} */ (RANGES[0]);
  const choose = (/** @type {typeof range} */ it) => {
    range = it;
    redraw();
  };
  const pick = (/** @type {typeof range} */ it) => button(it.label, () => choose(it), { "aria-pressed": String(it === range) });
  const render = () =>
    page("Usage", h("div.stack", null,
      h("section.card", null, h("header.row", null, h("h2.gap", null, "Tokens"), RANGES.map(pick)), whenLoaded(spent, (all) => plot(all, range))),
      h("h2", null, "Accounts"),
      whenLoaded(limits, (all) => (all.length > 0 ? h("div.tiles", null, all.map(accountCard)) : empty("No agent is signed in, and none has been used")))));
  return { title: "Usage", render, leave: () => clearInterval(timer) };
}
