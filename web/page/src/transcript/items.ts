// The things that a transcript shows. An item is never changed, only replaced, so that it is drawn again only then.

import type { Block, ToolOutput, TurnResult } from "../api/types";

interface Placed {
  key: string;
  /** That of its first event. */
  seq: number;
  /** A subagent's. */
  isNested: boolean;
}

export interface ToolItem extends Placed {
  kind: "tool";
  name: string;
  input: unknown;
  /** `unfinished`: its turn ended before it did. */
  status: "running" | "waiting" | "denied" | "failed" | "unfinished" | "done";
  output?: ToolOutput;
}

export interface TextItem extends Placed {
  kind: "text" | "thinking" | "note";
  text: string;
}

export interface BlocksItem extends Placed {
  kind: "prompt" | "image";
  blocks: Block[];
}

export interface EndItem extends Placed {
  kind: "end";
  turn: number;
  result: TurnResult;
  files: string[];
  isUndone: boolean;
}

export type Item = ToolItem | TextItem | BlocksItem | EndItem;
