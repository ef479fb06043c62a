// The lines of one file's patch.

import { inert } from "../text/inert";

export interface Line {
  kind: "added" | "removed" | "same" | "remark";
  text: string;
  /** Its number in the old file, and in the new. */
  old?: number;
  new?: number;
}

/** A row of a side-by-side view, as the places of its lines. */
export type Pair = [number | undefined, number | undefined];

export function parsePatch(patch: string): Line[] {
  const lines: Line[] = [];
  let isInHunk = false;
  let next: { old: number; new: number } | undefined;
  const take = (side: "old" | "new") => next && next[side]++;
  for (const line of inert(patch).split("\n")) {
    const text = line.slice(1);
    if (line.startsWith("@@")) {
      const starts = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
      next = starts ? { old: Number(starts[1]), new: Number(starts[2]) } : undefined;
      isInHunk = true;
      lines.push({ kind: "remark", text: starts ? line : "⋮" });
    } else if (line.startsWith("diff --git ")) {
      // A file that becomes a link has two headings.
      isInHunk = false;
    } else if (isInHunk) {
      if (line.startsWith("+")) lines.push({ kind: "added", text, new: take("new") });
      if (line.startsWith("-")) lines.push({ kind: "removed", text, old: take("old") });
      if (line.startsWith(" ")) lines.push({ kind: "same", text, old: take("old"), new: take("new") });
      if (line.startsWith("\\")) lines.push({ kind: "remark", text: text.trim() });
    }
  }
  return lines;
}

/** Puts each run of removed lines beside the added ones that follow it. */
export function pairUp(lines: Line[]): Pair[] {
  const pairs: Pair[] = [];
  let unmatched = 0;
  lines.forEach(({ kind }, at) => {
    const waiting = kind === "added" && unmatched > 0 && pairs.at(-unmatched);
    if (waiting) {
      waiting[1] = at;
      unmatched--;
    } else {
      pairs.push([kind === "added" ? undefined : at, kind === "removed" ? undefined : at]);
      unmatched = kind === "removed" ? unmatched + 1 : 0;
    }
  });
  return pairs;
}
