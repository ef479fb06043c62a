// Changes to files, line by line.

import { h } from "./dom.js";
import { plural } from "./parts.js";

const MOST_LINES = 1500;

/** @param {string[]} lines Each begins with its sign. */
function marked(lines) {
  /** @type {Record<string, string>} */
  const classes = { "+": "is-added", "-": "is-removed", "@": "is-hunk" };
  const shown = lines.slice(0, MOST_LINES).map((line) => h("span", { class: classes[line[0] ?? ""] }, `${line}\n`));
  const rest = lines.length > MOST_LINES && h("span.is-hunk", null, `… and ${plural(lines.length - MOST_LINES, "more line")}`);
  return h("pre.diff", { tabindex: 0 }, h("code", null, shown, rest));
}

/**
 * One replacement, with what its two sides share at their ends as context.
 * @param {string} before
 * @param {string} after
 */
export function replacement(before, after) {
  const [old = [], fresh = []] = [before, after].map((text) => (text ? text.replace(/\n$/, "").split("\n") : []));
  const most = Math.min(old.length, fresh.length);
  let [head, tail] = [0, 0];
  while (head < most && old[head] === fresh[head]) head++;
  while (head + tail < most && old.at(-1 - tail) === fresh.at(-1 - tail)) tail++;
  const signed = (/** @type {string} */ sign, /** @type {string[]} */ lines) => lines.map((line) => sign + line);
  return marked([
    ...signed(" ", old.slice(Math.max(0, head - 3), head)),
    ...signed("-", old.slice(head, old.length - tail)),
    ...signed("+", fresh.slice(head, fresh.length - tail)),
    ...signed(" ", old.slice(old.length - tail).slice(0, 3)),
  ]);
}

/**
 * Empty if nothing is left out.
 * @param {LeftOut} checkpoints
 */
export function leftOut({ left_out: names = [], more_left_out: unnamed = 0 }) {
  const more = Math.max(0, names.length - 5) + unnamed;
  return names.length > 0 ? `left out of the checkpoints: ${names.slice(0, 5).join(", ")}${more > 0 ? ` and ${more} more` : ""}` : "";
}

/** @param {Patch} patch */
export function patchView(patch) {
  const omitted = leftOut(patch);
  const nothing = patch.files.length === 0 && h("p.quiet", null, `No ${omitted ? "other " : ""}file has changed.`);
  return [omitted && h("p.overlap", null, `Not shown, since ${omitted}`), nothing, ...fileViews(patch)];
}

/** @param {Patch} patch */
function fileViews({ files, patch }) {
  return patch.split(/^diff --git /m).slice(1).map((part, index) => {
    const [first = "", ...lines] = part.replace(/\n$/, "").split("\n");
    const hunks = lines.slice(Math.max(0, lines.findIndex((line) => line.startsWith("@@"))));
    const [added, removed] = ["+", "-"].map((sign) => hunks.filter((line) => line.startsWith(sign)).length);
    const name = files.find((file) => first.endsWith(` b/${file}`)) ?? first;
    const summary = h("summary", null, h("code", null, name), h("span.is-added", null, `+${added}`), h("span.is-removed", null, `−${removed}`));
    return h("details.tool", { key: first, open: index < 10 }, summary, marked(hunks));
  });
}
