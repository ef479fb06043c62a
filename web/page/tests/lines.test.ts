import assert from "node:assert/strict";
import { test } from "node:test";
import { createPatch } from "diff";
import { pairUp, parsePatch } from "../src/diff/lines";
import { seeded } from "./random";

// Most of these look like parts of a patch once they have a sign in front.
const TEXTS = ["a", "b", "", "-- x", "++ y", "@@ -1 +1 @@", "diff --git a b", "\\ c", " d\r"];

test("each line of a patch has its text and its numbers, and stands once on each side that has it", () => {
  const random = seeded(21);
  for (let round = 0; round < 300; round++) {
    const file = () => Array.from({ length: random(25) }, () => TEXTS[random(TEXTS.length)] ?? "");
    const [before, after] = [file(), file()];
    const text = (lines: string[]) => lines.map((line) => `${line}\n`).join("");
    const lines = parsePatch(createPatch("f", text(before), text(after), "", "", { context: random(3) }));
    for (const line of lines) {
      if (line.old) assert.equal(line.text, before[line.old - 1]);
      if (line.new) assert.equal(line.text, after[line.new - 1]);
    }
    const countOf = (kind: string) => lines.filter((line) => line.kind === kind).length;
    assert.equal(countOf("added") - countOf("removed"), after.length - before.length);
    const pairs = pairUp(lines);
    const side = (nth: number) => pairs.flatMap((pair) => lines[pair[nth] ?? -1] ?? []);
    assert.deepEqual(
      [side(0), side(1)],
      ["added", "removed"].map((kind) => lines.filter((line) => line.kind !== kind)),
    );
  }
});
