// Folds a session's events into items.

import { fieldsOf, itemsOf, textOf } from "../api/json";
import type { AgentEvent, Block, Capabilities, System } from "../api/types";
import { portsIn } from "../ports/addresses";
import type { Item, TextItem, ToolItem } from "./items";
import { noteFor } from "./notes";

export class Fold {
  readonly items: Item[] = [];
  todos: unknown[] = [];
  /** The agent's, as it last reported them. */
  flags: Capabilities | undefined;
  /** Those of the servers that the agent or its tools have named, the latest last. */
  readonly ports = new Set<number>();

  /** The place of each call that has no result yet, by its id. */
  #calls = new Map<string, number>();
  /** The call that each open ask is about. */
  #asks = new Map<string, string>();
  /** The places of the texts that have been streamed, and whose whole block has not come. */
  #streaming: number[] = [];
  #changedFiles: string[] = [];

  take(event: AgentEvent): void {
    const isNested = "parent_tool_use_id" in event && Boolean(event.parent_tool_use_id);
    const placed = (index = 0) => ({ key: `${event.seq}.${index}`, seq: event.seq, isNested });
    if (event.type === "stream_event" && !isNested && event.event.type === "content_block_delta") {
      const { delta } = event.event;
      if (delta.type === "text_delta") this.#stream({ ...placed(), kind: "text", text: delta.text });
      if (delta.type === "thinking_delta") this.#stream({ ...placed(), kind: "thinking", text: delta.thinking });
    } else if (event.type === "assistant") {
      event.message.content.filter(Boolean).forEach((block, index) => this.#said(block, placed(index)));
    } else if (event.type === "user" && event.prompt_id) {
      this.items.push({ ...placed(), kind: "prompt", blocks: event.message.content });
    } else if (event.type === "user") {
      event.message.content.filter(Boolean).forEach((block) => this.#endCall(block));
    } else if (event.type === "result") {
      this.items.push({
        ...placed(),
        kind: "end",
        turn: event.turn ?? 0,
        result: event,
        files: this.#changedFiles,
        isUndone: false,
      });
      this.#endTurn();
    } else if (event.type === "system") {
      this.#follow(event);
      const text = noteFor(event);
      if (text) this.items.push({ ...placed(), kind: "note", text });
    }
  }

  #stream(piece: TextItem): void {
    const at = this.#streaming.at(-1) ?? -1;
    const begun = this.items[at];
    if (begun?.kind === piece.kind) this.items[at] = { ...begun, text: begun.text + piece.text };
    else this.#streaming.push(this.items.push(piece) - 1);
  }

  #said(block: Block, placed: Pick<Item, "key" | "seq" | "isNested">): void {
    if (block.type === "tool_use") {
      this.#calls.set(
        block.id,
        this.items.push({ ...placed, kind: "tool", name: block.name, input: block.input, status: "running" }) - 1,
      );
      if (block.name === "TodoWrite" && !placed.isNested) this.todos = itemsOf(fieldsOf(block.input).todos);
    } else if (block.type === "image") {
      this.items.push({ ...placed, kind: "image", blocks: [block] });
    } else if (block.type === "text" || block.type === "thinking") {
      // A whole block takes the place of what was streamed of it.
      const streamed = placed.isNested ? undefined : this.#streaming.find((at) => this.items[at]?.kind === block.type);
      this.#streaming = this.#streaming.filter((at) => at !== streamed);
      const at = streamed ?? this.items.length;
      const { key, seq } = this.items[at] ?? placed;
      const text = textOf(block.type === "text" ? block.text : block.thinking);
      this.items[at] = { ...placed, key, seq, kind: block.type, text };
      this.#notePorts(text);
    }
  }

  #changeCall(id: string | undefined, change: (call: ToolItem) => Partial<ToolItem>): void {
    const at = this.#calls.get(id ?? "") ?? -1;
    const call = this.items[at];
    if (call?.kind === "tool") this.items[at] = { ...call, ...change(call) };
  }

  #endCall(block: Block): void {
    if (block.type !== "tool_result") return;
    const failure = (call: ToolItem) => (call.status === "denied" ? "denied" : "failed");
    this.#changeCall(block.tool_use_id, (call) => {
      if (call.name === "Bash") this.#notePorts(textOf(block.content));
      return { output: block.content, status: block.is_error ? failure(call) : "done" };
    });
    this.#calls.delete(block.tool_use_id);
  }

  #endTurn(): void {
    for (const id of this.#calls.keys())
      this.#changeCall(id, ({ status }) => ({ status: status === "denied" ? status : "unfinished" }));
    this.#calls.clear();
    this.#streaming = [];
    this.#changedFiles = [];
  }

  #follow(event: System): void {
    if (event.subtype === "init") this.flags = event.flags;
    if (event.subtype === "checkpoint") this.#changedFiles = event.files;
    if (event.subtype === "ask" && event.tool_use_id) {
      this.#asks.set(event.ask_id, event.tool_use_id);
      this.#changeCall(event.tool_use_id, () => ({ status: "waiting" }));
    }
    if (event.subtype === "ask_resolved") {
      this.#changeCall(this.#asks.get(event.ask_id), () => ({
        status: event.decision === "deny" ? "denied" : "running",
      }));
      this.#asks.delete(event.ask_id);
    }
    if (event.subtype === "undone") {
      const at = this.items.findLastIndex((item) => item.kind === "end" && item.turn === event.of_turn);
      const end = this.items[at];
      if (end?.kind === "end") this.items[at] = { ...end, isUndone: !event.redo };
    }
  }

  #notePorts(text: string): void {
    for (const port of portsIn(text)) {
      this.ports.delete(port);
      this.ports.add(port);
    }
  }
}
