import assert from "node:assert/strict";
import { test } from "node:test";
import type { AgentEvent } from "../src/api/types";
import { Fold } from "../src/transcript/fold";
import { seeded } from "./random";

const said = (block: object) => ({ type: "assistant", message: { content: [block] } });

test("from any first event, a text shows once and no call is left running after its turn", () => {
  const random = seeded(3);
  for (let round = 0; round < 200; round++) {
    const expected: string[] = [];
    const steps = Array.from({ length: 1 + random(8) }, (_, nth): object[] => {
      const id = String(nth);
      const ask = (decision: string) => [
        { type: "system", subtype: "ask", ask_id: id, tool_use_id: id },
        { type: "system", subtype: "ask_resolved", ask_id: id, decision },
      ];
      const result = (isError: boolean) => ({
        type: "user",
        message: { content: [{ type: "tool_result", tool_use_id: id, is_error: isError }] },
      });
      const delta = (text: string) => ({
        type: "stream_event",
        event: { type: "content_block_delta", delta: { type: "text_delta", text } },
      });
      const call = said({ type: "tool_use", id, name: "Bash" });
      const [outcome, events] = Object.entries({
        baa: [delta("b"), delta("aa"), said({ type: "text", text: "baa" })],
        done: [call, ...ask("allow"), result(false)],
        failed: [call, ...ask("allow"), result(true)],
        denied: [call, ...ask("deny"), result(true)],
        unfinished: [call, ...ask("cancelled")],
      })[random(5)] ?? ["", []];
      expected.push(outcome);
      return events;
    });
    const events = [...steps.flat(), { type: "result", subtype: "success" }];
    const skipped = round % 2 === 0 ? 0 : random(events.length);
    const fold = new Fold();
    events.slice(skipped).forEach((event, seq) => fold.take({ ...event, seq } as AgentEvent));
    const shown = fold.items.flatMap((item) =>
      item.kind === "tool" ? item.status : item.kind === "text" ? item.text : [],
    );
    assert.deepEqual(shown, expected.slice(skipped > 0 ? expected.length - shown.length : 0));
  }
});
