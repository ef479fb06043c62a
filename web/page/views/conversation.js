// A session's transcript. It opens at its tail, and fetches what is earlier on request.

import { act, listen, query, toast } from "../api.js";
import { leftOut, patchView } from "../diff.js";
import { h, redraw } from "../dom.js";
import { markdown } from "../markdown.js";
import { button, count, pill, plural, span, trouble, whenLoaded } from "../parts.js";
import { image, toolCard } from "../tools.js";
import { Transcript } from "../transcript.js";

const PAGE_EVENTS = 500;

/** Past this many, the oldest events go while the reader is at the end. */
const HELD_EVENTS = 20_000;

/**
 * @param {Item} item
 * @param {string} dir
 * @returns {Child}
 */
function drawItem(item, dir) {
  const { key, kind, text, blocks = [], isNested } = item;
  if (kind === "tool") return toolCard(item, dir);
  if (kind === "thinking") return text.trim() && h("p.thinking", { key }, text);
  if (kind === "text") return text.trim() && h("div.prose", { key, class: isNested && "is-nested" }, markdown(text));
  if (kind === "note") return h("p.note", { key }, text);
  return h(`div.${kind}`, { key }, blocks.map((block) => (block.type === "image" ? image(block) : h("p", null, block.text))));
}

/** @param {string} id */
export function conversation(id) {
  let transcript = new Transcript();
  /** @type {Map<number, ReturnType<typeof query<Patch>>>} The turns whose diff is open. */
  const diffs = new Map();
  const replace = (/** @type {AgentEvent[]} */ events) => {
    transcript = new Transcript();
    events.forEach((event) => transcript.take(event));
  };
  const address = `api/sessions/${id}/events`;
  const stream = listen(
    () => (transcript.events.length > 0 ? `${address}?after=${transcript.events.at(-1)?.seq}` : `${address}?tail=${PAGE_EVENTS}`),
    (/** @type {AgentEvent} */ event) => {
      // A power cut on the box can take the last events, whose numbers then come again.
      if (event.seq <= (transcript.events.at(-1)?.seq ?? 0)) replace(transcript.events.filter((held) => held.seq < event.seq));
      transcript.take(event);
      redraw();
    },
  );

  async function showEarlier() {
    const until = (transcript.events[0]?.seq ?? 1) - 1;
    const response = await fetch(`${address}?after=${Math.max(0, until - 4 * PAGE_EVENTS)}&until=${until}&follow=false`);
    const lines = (await response.text()).split("\n").filter((line) => line.startsWith("data: "));
    if (transcript.events[0]?.seq === until + 1) replace([...lines.map((line) => JSON.parse(line.slice(6))), ...transcript.events]);
    redraw();
  }

  /** @param {Item} item */
  function ending({ key, event, files = [] }) {
    const { turn = 0, subtype, usage, duration_ms: took, total_cost_usd: cost, result, hint } = /** @type {AgentEvent} */ (event);
    const [diff, redo] = [diffs.get(turn), transcript.undone.has(turn)];
    const toggle = () => {
      if (!diffs.delete(turn)) diffs.set(turn, query("diff", { session: id, turn }));
      redraw();
    };
    const read = usage && usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
    const figures = [span(took), usage && `${count(read)} tokens in, ${count(usage.output_tokens)} out`, cost > 0 && `$${cost.toFixed(3)}`];
    return h("div.end", { key },
      subtype === "error" && trouble({ code: "", message: result, hint }),
      h("div.row", null,
        pill({ success: "succeeded", error: "failed" }[String(subtype)] ?? "paused", `Turn ${turn} ${{ success: "done", error: "failed" }[String(subtype)] ?? subtype}`),
        h("span.quiet.gap", null, figures.filter(Boolean).join(" · ")),
        files.length > 0 && [
          button(`${plural(files.length, "file")} changed`, toggle, { "aria-expanded": String(Boolean(diff)) }),
          button(redo ? "Redo" : "Undo", async () => {
            const omitted = leftOut((await act("undo", { session: id, turn, redo })) ?? {});
            if (omitted) toast(`Not touched, since ${omitted}`);
          }, { key: "undo" }),
        ]),
      diff && whenLoaded(diff, patchView));
  }

  return {
    stop: stream.stop,
    transcript: () => transcript,
    /**
     * @param {Session} session
     * @param {boolean} isAtEnd
     */
    render(session, isAtEnd) {
      if (isAtEnd && transcript.events.length > HELD_EVENTS) replace(transcript.events.slice(-HELD_EVENTS / 2));
      return [
        (transcript.events[0]?.seq ?? 1) > 1 && button("Show earlier", showEarlier, { class: "earlier" }),
        transcript.items.map((item) => (item.kind === "end" ? ending(item) : (item.drawn ??= drawItem(item, session.dir)))),
      ];
    },
  };
}
