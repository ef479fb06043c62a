import { structuredPatch } from "diff";
import { useMemo } from "preact/hooks";
import { textOf } from "../api/json";
import { DiffLines } from "../diff/DiffLines";
import { type Line, parsePatch } from "../diff/lines";

const TIMEOUT_MS = 200;

const linesOf = (text: string) => (text ? text.replace(/\n$/, "").split("\n") : []);

function compare(before: string, after: string): Line[] {
  const [old = "", fresh = ""] = [before, after].map((text) =>
    linesOf(text)
      .map((line) => `${line}\n`)
      .join(""),
  );
  const found = structuredPatch("", "", old, fresh, "", "", { context: 3, timeout: TIMEOUT_MS })?.hunks.map(
    (hunk) => hunk.lines,
  );
  const wholly = [...linesOf(before).map((line) => `-${line}`), ...linesOf(after).map((line) => `+${line}`)];
  const hunks = found?.length ? found : [wholly];
  // An edit doesn't say where in its file it is, so the lines have no numbers.
  return parsePatch(hunks.map((lines) => `@@\n${lines.join("\n")}\n`).join("")).slice(1);
}

/** One edit of a file, as an `Edit` tool takes it. */
export function Replacement({ path, edit }: { path: string; edit: Record<string, unknown> }) {
  const before = textOf(edit.old_string);
  const after = textOf(edit.new_string);
  const lines = useMemo(() => compare(before, after), [before, after]);
  return (
    <>
      <div class="replacement" tabIndex={0} role="group" aria-label="The change">
        <DiffLines path={path} lines={lines} />
      </div>
      {edit.replace_all === true && <p class="warning">It replaces this everywhere in the file.</p>}
    </>
  );
}
