// A session's events, folded into the things that the page shows.

import { list } from "./tools.js";

/** @param {AgentEvent} event */
function noteFor(event) {
  switch (event.subtype) {
    case "notice": return event.text;
    case "ask_resolved": return { allow: "Allowed", deny: "Denied", answer: `Answered: ${event.text}` }[String(event.decision)];
    case "always_allowed": return `Always allowed: ${event.covers}`;
    case "taken_back": return "An “always” was taken back";
    case "changed": return ["model", "effort", "mode", "account"].flatMap((name) => (event[name] ? `${name}: ${event[name]}` : [])).join(", ");
    case "undone": return `${event.redo ? "Brought back" : "Undid"} turn ${event.of_turn}: ${list(event.files).slice(0, 10).join(", ")}`;
    case "rewound": return `Went back to the end of turn ${event.to_turn}`;
    case "landed": return `Landed in ${event.base} at ${String(event.commit).slice(0, 12)}`;
    case "published": return `Published: ${event.url}`;
    case "restored": return `Restored as ${event.name}`;
    case "moved": return `Moved from ${event.from} to ${event.to}`;
    case "handoff": return `Handoff from ${event.from_agent}: this agent has a digest of those turns, not the conversation`;
    case "branched": return "Branched here";
    case "adopted": return "Adopted here";
    default: return undefined;
  }
}

export class Transcript {
  /** @type {Item[]} */ items = [];
  /** @type {AgentEvent[]} */ events = [];
  /** @type {Map<string, string>} The prompts that wait, by id. */ queue = new Map();
  /** @type {Set<number>} */ undone = new Set();
  /** @type {Json[]} */ todos = [];
  /** @type {Map<string | undefined, Item>} */ #calls = new Map();
  /** @type {Item[]} */ #streaming = [];
  /** @type {string[]} */ #changed = [];

  /** @param {AgentEvent} event */
  take(event) {
    this.events.push(event);
    const add = (/** @type {Partial<Item> & Pick<Item, "kind">} */ item, index = 0) => {
      const whole = { key: `${event.seq}.${index}`, text: "", isNested: Boolean(event.parent_tool_use_id), ...item };
      this.items.push(whole);
      return whole;
    };
    /** @type {Block[]} */
    const blocks = list(event.message?.content);
    if (event.type === "stream_event" && !event.parent_tool_use_id) {
      const { text, thinking } = event.event?.delta ?? {};
      const kind = text ? "text" : "thinking";
      if (!(text || thinking)) return;
      if (this.#streaming.at(-1)?.kind !== kind) this.#streaming.push(add({ kind }));
      const item = /** @type {Item} */ (this.#streaming.at(-1));
      Object.assign(item, { text: item.text + (text || thinking), drawn: undefined });
    } else if (event.type === "assistant") {
      blocks.forEach((block, index) => this.#said(block, Boolean(event.parent_tool_use_id), (item) => add(item, index)));
    } else if (event.type === "user" && event.prompt_id) {
      this.queue.delete(event.prompt_id);
      add({ kind: "prompt", blocks });
    } else if (event.type === "user") {
      blocks.forEach((result) => Object.assign(this.#calls.get(result.tool_use_id) ?? {}, { result, drawn: undefined }));
    } else if (event.type === "result") {
      add({ kind: "end", event, files: this.#changed });
      [this.#streaming, this.#changed] = [[], []];
    } else if (event.type === "system") {
      if (event.subtype === "queued" || event.subtype === "queue_edited") this.queue.set(event.prompt_id, event.text);
      if (event.subtype === "dequeued") list(event.prompt_ids).forEach((id) => this.queue.delete(id));
      if (event.subtype === "checkpoint") this.#changed = list(event.files);
      if (event.subtype === "undone") this.undone[event.redo ? "delete" : "add"](event.of_turn);
      const text = noteFor(event);
      if (text) add({ kind: "note", text });
    }
  }

  /**
   * A whole block takes the place of what was streamed of it.
   * @param {Block} block
   * @param {boolean} isNested
   * @param {(item: Partial<Item> & Pick<Item, "kind">) => Item} add
   */
  #said(block, isNested, add) {
    if (block.type === "tool_use") {
      this.#calls.set(block.id, add({ kind: "tool", call: block }));
      if (block.name === "TodoWrite" && !isNested) this.todos = list(block.input?.todos);
    } else if (block.type === "image") {
      add({ kind: "image", blocks: [block] });
    } else if (block.type === "text" || block.type === "thinking") {
      const at = isNested ? -1 : this.#streaming.findIndex((item) => item.kind === block.type);
      const item = (at >= 0 && this.#streaming.splice(at, 1)[0]) || add({ kind: block.type });
      Object.assign(item, { text: block.text ?? block.thinking ?? "", drawn: undefined });
    }
  }
}
