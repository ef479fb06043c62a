// A tool call as a card. Every agent's tools come under the same names, so this knows no agent.

import { replacement } from "./diff.js";
import { h } from "./dom.js";
import { markdown } from "./markdown.js";
import { pill } from "./parts.js";

const SUBJECTS = ["command", "file_path", "pattern", "url", "query", "description", "path"];
const MOST_LETTERS = 50_000;

/** @param {Json} value */
const text = (value) => (typeof value === "string" ? value : "");

/**
 * @param {Json} value
 * @returns {Json[]}
 */
export const list = (value) => (Array.isArray(value) ? value.filter(Boolean) : []);

/**
 * @param {Json} input
 * @param {string} dir
 */
export function subjectOf(input, dir) {
  const subject = SUBJECTS.map((key) => text(input?.[key])).find(Boolean) ?? "";
  return (subject.startsWith(`${dir}/`) ? subject.slice(dir.length + 1) : subject).split("\n")[0];
}

/** @param {Block} block */
export function image({ source }) {
  const isOwn = source?.type === "base64" && /^image\/(png|jpeg|gif|webp)$/.test(source.media_type);
  return isOwn ? h("img", { src: `data:${source.media_type};base64,${source.data}`, alt: "An image in the conversation" }) : h("p.quiet", null, "[an image that is not shown]");
}

/** @param {Json} todos */
export function todoList(todos) {
  return h("ul.todos", null, list(todos).map((todo) => h("li", { class: `is-${todo.status}` }, h("span.unseen", null, `${todo.status}: `), text(todo.content))));
}

/** @param {string} whole */
function output(whole, most = MOST_LETTERS) {
  return whole.trim() && h("pre", { tabindex: 0 }, whole.length > most ? `${whole.slice(0, most)}\n… drover log --json has the rest` : whole.trimEnd());
}

/**
 * All that the call is about to do.
 * @param {string} name
 * @param {Json} input
 * @returns {Child}
 */
export function detailOf(name, input, most = MOST_LETTERS) {
  if (name === "Write") return replacement("", text(input?.content));
  if (name === "Edit") return replacement(text(input?.old_string), text(input?.new_string));
  if (name === "MultiEdit") return list(input?.edits).map((edit) => detailOf("Edit", edit));
  if (name === "TodoWrite") return todoList(input?.todos);
  if (name === "Bash") return output(text(input?.command), most);
  if (text(input?.plan)) return h("div.prose", null, markdown(input.plan));
  if (["Access", "Land", "Delegate", "Approve", "Terminal", "drover"].includes(name) && text(input?.description)) return output(text(input?.description).split("\n").slice(1).join("\n"), most);
  return Object.keys(input ?? {}).length > 0 && output(JSON.stringify(input, null, 2), most);
}

/**
 * @param {Item} item
 * @param {string} dir
 */
export function toolCard({ key, call, result, isNested }, dir) {
  const [name, content] = [call?.name ?? "Tool", result?.content ?? []];
  const isChange = ["Write", "Edit", "MultiEdit", "TodoWrite"].includes(name);
  const blocks = typeof content === "string" ? [{ type: "text", text: content }] : list(content);
  const outputs = (!isChange || result?.is_error) && blocks.map((block) => (block.type === "image" ? image(block) : output(text(block.text))));
  const state = result ? result.is_error && pill("failed") : pill("working", "running");
  const summary = h("summary", null, h("strong", null, name.replace(/^mcp__/, "").replace("__", " · ")), h("code", null, subjectOf(call?.input, dir)), state);
  const open = isChange || result?.is_error || blocks.some((block) => block.type === "image");
  return h("details.tool", { key, open, class: isNested && "is-nested" }, summary, detailOf(name, call?.input), outputs);
}
