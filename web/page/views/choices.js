// The mode, the model and the effort. What an agent's flags rule out is left out.

import { query } from "../api.js";
import { h } from "../dom.js";
import { field } from "../parts.js";

/** @type {Map<string, ReturnType<typeof query<{ id: string, name: string, efforts: string[] }[]>>>} */
const models = new Map();

/**
 * @param {Agent | undefined} agent
 * @param {{ mode: string, model?: string | null, effort?: string }} chosen
 * @param {(choice: Record<string, string>) => unknown} choose
 */
export function choices(agent, chosen, choose) {
  if (!agent) return [];
  const key = `${agent.machine} ${agent.agent}`;
  // Listing them starts the agent, so that waits until someone wants them.
  const onfocus = () => agent.capabilities.lists_models && !models.has(key) && models.set(key, query("models", { agent: agent.agent, machine: agent.machine }));
  const onchange = (/** @type {{ target: HTMLInputElement }} */ { target }) => {
    const name = /** @type {keyof typeof chosen} */ (target.name);
    const wanted = target.value.trim();
    // It shows what is in force, until `chosen` says that the change has been made.
    target.value = chosen[name] ?? "";
    choose({ [name]: wanted });
  };
  const known = models.get(key)?.value ?? [];
  const open = (/** @type {"model" | "effort"} */ name, /** @type {string[]} */ values) => [
    h("input", { name, value: chosen[name] ?? "", placeholder: "default", list: `${name}s`, onfocus, onchange }),
    h("datalist", { id: `${name}s` }, [...new Set(values)].map((value) => h("option", { value }))),
  ];
  const isListed = agent.mode_help.some(({ names }) => names.includes(chosen.mode));
  const offered = isListed ? agent.mode_help : [...agent.mode_help, { names: [chosen.mode], description: "" }];
  const modes = offered.map(({ names, description }) => {
    const value = names.includes(chosen.mode) ? chosen.mode : names[0];
    return h("option", { value, title: description, selected: value === chosen.mode }, value);
  });
  return [
    field("Mode", h("select", { name: "mode", onchange }, modes)),
    field("Model", open("model", known.map((model) => model.id))),
    agent.capabilities.takes_effort && field("Effort", open("effort", known.flatMap((model) => model.efforts))),
  ];
}
