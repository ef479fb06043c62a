// As much of docs/schema.json as the page reads.

type Json = any;
type Child = VNode | string | number | false | null | undefined | Child[];
interface VNode { tag: string; props: Record<string, Json>; children: (VNode | string)[] }

/** One screen of the page. */
interface View { title: string; render(): Child; leave?(): void; drawn?(): void }

type State = "needs_you" | "working" | "idle" | "paused" | "done";
interface Failure { code: string; message: string; hint?: string }
interface Ask { ask_id: string; kind: string; tool_name: string; input: Json; options: string[]; always_covers?: string }
interface StandingApproval { ask_id: string; tool_name: string; covers: string; at: number }

/** A button of an ask, and the letter that selects it. */
interface Action { key: string; label: string; isPrimary?: boolean; run(form: HTMLFormElement): unknown }

interface Lane { branch: string; base: string; files: string[]; conflicts?: string[] }

interface Session {
  id: string; name: string; agent: string; machine: string; state: State; dir: string; link: "up" | "down";
  queued: number; outbox: number; asks: Ask[]; mode: string; model: string | null; effort?: string; turn: number;
  last_outcome: string | null; last_seq: number; updated_at: number; trouble?: Failure; lane?: Lane;
  overlaps?: { name: string; files: string[] }[]; moving_to?: string; parent?: string; status?: string; terminal?: boolean;
  archived?: boolean;
  always?: StandingApproval[]; landed?: { base: string; commit: string }; pull_request?: { url: string };
}

interface Machine {
  name: string; transport: string; dest?: string; link: "up" | "down"; status: string; error?: Failure;
  sidecar?: { version: string; machine: { hostname: string; os: string; arch: string } };
}

interface Agent {
  agent: string; machine: string; installed: boolean; version: string | null; signed_in: boolean | null;
  capabilities: Record<string, boolean>; mode_help: { names: string[]; description: string }[]; unverified: boolean;
}

interface Block {
  type: string; text?: string; thinking?: string; id?: string; name?: string; input?: Json; tool_use_id?: string;
  content?: string | Block[]; is_error?: boolean; source?: { type: string; media_type: string; data: string };
}

interface AgentEvent { type: string; subtype?: string; seq: number; turn?: number; [field: string]: Json }

/** One thing in a transcript. */
interface Item {
  key: string; kind: "prompt" | "text" | "thinking" | "tool" | "image" | "note" | "end"; text: string;
  blocks?: Block[]; call?: Block; result?: Block; event?: AgentEvent; files?: string[];
  isLive?: boolean; isNested?: boolean; drawn?: Child;
}

interface Step {
  name: string; item: string | null; kind: string; needs: string[]; state: string; tries: number; machine: string | null;
  session: string | null; session_id: string | null; asks: Ask[]; output: string; error: Failure | null; note: string | null;
}
interface Run { id: string; name: string; state: string; steps: Step[]; error: Failure | null; started_at: number; ended_at: number | null }

/** Text in one style on a terminal's screen. A colour is a number of the palette, or CSS. */
interface Span { text: string; fore?: number | string; back?: number | string; looks: string }
interface Screenful { rows: Span[][]; is_live: boolean; application_cursor: boolean; bracketed_paste: boolean }

interface Attachment { name: string; data: string; image_type?: string }
interface LeftOut { left_out?: string[]; more_left_out?: number }
interface Patch extends LeftOut { files: string[]; patch: string }
