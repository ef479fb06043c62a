// The Markdown that agents write. HTML stays text, only web links are links, and no image is fetched.

import { h } from "./dom.js";

const FENCE = /^\s*(`{3,}|~{3,})/;
const ITEM = /^(\s*)([-*+]|\d{1,9}[.)])\s+/;
const HEADING = /^(#{1,6})\s+/;
const RULE = /^\s*([-*_])(?: ?\1){2,}\s*$/;
const TABLE_RULE = /^[\s|:]*-[\s|:-]*$/;
const INLINE = /`([^`\n]+)`|\*\*([^*\n]{1,500})\*\*|(?<![\w*])[*_]([^\s*_][^*_\n]{0,500})[*_](?![\w*])|~~([^~\n]{1,500})~~|(!?)\[([^\]\n]{0,500})\]\(([^\s)]{1,2000})\)|(https?:\/\/[^\s<>]*[^\s<>.,;:!?)'"])/g;
const DEEPEST = 8;

/**
 * @param {string} text
 * @returns {Child[]}
 */
export function markdown(text, depth = 0) {
  if (depth > DEEPEST) return [h("p", null, text)];
  const lines = text.split(/\r?\n/);
  const blocks = [];
  let at = 0;
  const takeWhile = (/** @type {(line: string) => unknown} */ belongs) => {
    const start = at;
    while (at < lines.length && belongs(lines[at] ?? "")) at++;
    return lines.slice(start, at);
  };
  while (at < lines.length) {
    const line = lines[at] ?? "";
    const [fence, heading, item] = [FENCE.exec(line)?.[1], HEADING.exec(line), ITEM.exec(line)];
    if (!line.trim()) {
      at++;
    } else if (fence) {
      at++;
      blocks.push(h("pre", { tabindex: 0 }, h("code", null, takeWhile((next) => !next.trim().startsWith(fence)).join("\n"))));
      at++;
    } else if (heading || RULE.test(line)) {
      blocks.push(heading ? h("p.heading", null, inline(line.slice(heading[0].length))) : h("hr"));
      at++;
    } else if (line.startsWith(">")) {
      const quoted = takeWhile((next) => next.startsWith(">")).map((next) => next.replace(/^> ?/, ""));
      blocks.push(h("blockquote", null, markdown(quoted.join("\n"), depth + 1)));
    } else if (item) {
      const continues = (/** @type {string} */ next) => ITEM.test(next) || /^\s+\S/.test(next);
      blocks.push(list(takeWhile((next) => continues(next) || (!next.trim() && continues(lines[at + 1] ?? ""))), item, depth));
    } else if (line.includes("|") && lines[at + 1]?.includes("|") && TABLE_RULE.test(lines[at + 1] ?? "")) {
      blocks.push(table(takeWhile((next) => next.includes("|"))));
    } else {
      at++;
      const rest = takeWhile((next) => next.trim() && ![FENCE, ITEM, HEADING, /^[>|]/].some((start) => start.test(next)));
      blocks.push(h("p", null, inline([line, ...rest].join("\n"))));
    }
  }
  return blocks;
}

/**
 * @param {string[]} lines
 * @param {RegExpExecArray} first
 * @param {number} depth
 */
function list(lines, [, indent = "", mark = ""], depth) {
  /** @type {string[][]} */
  const items = [];
  for (const line of lines) {
    const start = ITEM.exec(line);
    if (start && (start[1] ?? "").length <= indent.length) items.push([line.slice(start[0].length)]);
    else items.at(-1)?.push(line.replace(new RegExp(`^ {0,${indent.length + mark.length + 1}}`), ""));
  }
  const start = Number.parseInt(mark);
  return h(Number.isNaN(start) ? "ul" : "ol", { start: start || undefined }, items.map((item) => h("li", null, markdown(item.join("\n"), depth + 1))));
}

/** @param {string[]} lines */
function table([head = "", , ...body]) {
  const row = (/** @type {string} */ line, /** @type {string} */ tag) =>
    h("tr", null, line.trim().replace(/^\||\|$/g, "").split("|").map((cell) => h(tag, null, inline(cell.trim()))));
  return h("div.scroller", { tabindex: 0 }, h("table", null, h("thead", null, row(head, "th")), h("tbody", null, body.map((line) => row(line, "td")))));
}

/**
 * @param {string} text
 * @returns {Child[]}
 */
function inline(text) {
  const parts = [];
  let at = 0;
  for (const match of text.matchAll(INLINE)) {
    const [whole, code, strong, emphasis, struck, bang, label, target, bare] = match;
    parts.push(text.slice(at, match.index));
    if (code) parts.push(h("code", null, code));
    else if (strong || emphasis || struck) parts.push(h(strong ? "strong" : emphasis ? "em" : "s", null, inline(strong ?? emphasis ?? struck ?? "")));
    else parts.push(link(target ?? bare ?? "", `${bang ? "image: " : ""}${label || target || bare}`));
    at = match.index + whole.length;
  }
  return [...parts, text.slice(at)];
}

/**
 * @param {string} address
 * @param {string} label
 */
export function link(address, label) {
  if (!/^https?:\/\//i.test(address)) return `${label} (${address})`;
  return h("a", { href: address, title: address, target: "_blank", rel: "noopener noreferrer" }, label);
}
