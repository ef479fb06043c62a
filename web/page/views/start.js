// Starting a session.

import { act } from "../api.js";
import { h, redraw } from "../dom.js";
import { agentsOn, mirror } from "../mirror.js";
import { field, page, whenLoaded } from "../parts.js";
import { choices } from "./choices.js";
import { composer } from "./composer.js";

/** The last choices are the next ones' start. */
const form = { machine: "local", agent: "", dir: "", name: "", lane: false, mode: "ask", model: "", effort: "" };

/** @param {Partial<typeof form>} changes */
function change(changes) {
  Object.assign(form, changes, changes.agent || changes.machine ? { mode: "ask", model: "", effort: "" } : {});
  redraw();
}

/** @param {{ target: HTMLInputElement }} event */
const onchange = ({ target }) => change({ [target.name]: target.type === "checkbox" ? target.checked : target.value });

/**
 * @param {"machine" | "agent"} name
 * @param {string[]} names
 * @param {string | undefined} chosen
 */
const select = (name, names, chosen) => h("select", { name, onchange }, names.map((value) => h("option", { key: value, value, selected: value === chosen }, value)));

/** @returns {View} */
export function start() {
  let isStarting = false;
  const rest = (/** @type {Agent[]} */ found) => {
    const installed = found.filter((it) => it.installed);
    const agent = installed.find((it) => it.agent === form.agent) ?? installed[0];
    const send = async (/** @type {{ text: string, attachments: Attachment[] }} */ words) => {
      if (isStarting) return undefined;
      isStarting = true;
      const given = Object.fromEntries(Object.entries(form).filter(([, value]) => value));
      const prompt = words.text.trim() || words.attachments.length > 0 ? words : undefined;
      const receipt = await act("run", { ...given, agent: agent?.agent, lane: form.lane ? {} : undefined, prompt });
      isStarting = false;
      if (receipt) [form.name, location.hash] = ["", `#/sessions/${receipt.session_id}`];
      return receipt;
    };
    const folders = new Set([...mirror.sessions.values()].filter((it) => it.machine === form.machine && !it.lane).map((it) => it.dir));
    return [
      h("div.row", null,
        field("Agent", select("agent", installed.map((it) => it.agent), agent?.agent)),
        choices(agent, form, change)),
      h("p.quiet", null,
        agent?.mode_help.find((mode) => mode.names.includes(form.mode))?.description,
        agent?.signed_in === false && ` It shows no sign-in: drover agent login ${agent.agent} --on ${form.machine}`),
      h("div.row", { key: "where" },
        field("Folder", [
          h("input", { name: "dir", value: form.dir, placeholder: "the home folder", list: "folders", oninput: onchange }),
          h("datalist", { id: "folders" }, [...folders].map((value) => h("option", { value }))),
        ]),
        field("Name", h("input", { name: "name", value: form.name, placeholder: "automatic", oninput: onchange }))),
      h("label.choice", null, h("input", { type: "checkbox", name: "lane", checked: form.lane, onchange }), "In a lane: a git worktree of its own"),
      composer("new", { label: isStarting ? "Starting…" : "Start", flags: agent?.capabilities ?? {}, mayBeEmpty: true, send }),
    ];
  };
  const render = () =>
    page("New session", h("div.stack.form", null, field("Machine", select("machine", [...mirror.machines.keys()], form.machine)), whenLoaded(agentsOn(form.machine), rest)));
  return { title: "New session", render };
}
