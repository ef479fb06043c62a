import { type ComponentChildren, Fragment } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { highlight, languageOf } from "../markdown/highlight";
import { useIsNear } from "../parts/use-is-near";
import { DiffLine } from "./DiffLine";
import type { Line, Pair } from "./lines";

export interface LineExtras {
  /** Makes a line's number a button. */
  onComment?(line: Line): void;
  /** What stands below some lines. */
  below?: Map<Line, ComponentChildren>;
}

interface Props extends LineExtras {
  path: string;
  lines: Line[];
  rows: Pair[];
  isSplit: boolean;
  isFirst: boolean;
}

/** These open a string as well as close it, so a part of a file that has one can't tell which it does. */
const AMBIGUOUS_QUOTE = /"""|'''|^[^`]*`[^`]*$/;

/** Each side is coloured as one text, so that a comment or a string of several lines is seen as one. */
function colour(lines: Line[], language: string): Map<Line, ComponentChildren> {
  const sides = ["added", "removed"].map((other) => lines.filter(({ kind }) => kind !== other && kind !== "remark"));
  const isWhole = (side: Line[]) => side.every((line, at) => line.new === at + 1 || line.old === at + 1);
  const parts = sides.flatMap((side) =>
    isWhole(side) || !side.some(({ text }) => AMBIGUOUS_QUOTE.test(text)) ? [side] : side.map((line) => [line]),
  );
  return new Map(
    parts.flatMap((part) => {
      const coloured = highlight(
        part.map(({ text }) => text),
        language,
      );
      return part.map((line, at) => [line, coloured[at]] as const);
    }),
  );
}

export function DiffChunk({ path, lines, rows, isSplit, isFirst, onComment, below }: Props) {
  const { ref, isNear } = useIsNear<HTMLDivElement>();
  const isDrawn = useRef(isFirst);
  isDrawn.current ||= isNear;
  const own = (pair: Pair) => [...new Set(pair)].flatMap((at) => (at === undefined ? [] : (lines[at] ?? [])));
  const drawn = useMemo(() => {
    if (!isDrawn.current) return undefined;
    const coloured = colour(rows.flatMap(own), languageOf(path));
    return rows.map(([left, right]) => {
      const isOneCell = !isSplit || lines[left ?? -1]?.kind === "remark";
      const cells = isOneCell
        ? [{ at: left }]
        : ([
            { at: left, side: "old" },
            { at: right, side: "new" },
          ] as const);
      return cells.map(({ at, ...rest }, nth) => {
        const line = lines[at ?? -1];
        if (!line) return <div key={nth} class="diff-line is-blank" />;
        return (
          <DiffLine key={nth} line={line} onComment={onComment} {...rest}>
            {coloured.get(line) ?? line.text}
          </DiffLine>
        );
      });
    });
  }, [isDrawn.current, rows, onComment]);
  return (
    <div class="diff-chunk" ref={ref} style={drawn ? undefined : { height: `${rows.length * 1.26}rem` }}>
      {drawn?.map((cells, nth) => (
        <Fragment key={nth}>
          {cells}
          {below && own(rows[nth] ?? [undefined, undefined]).map((line) => below.get(line))}
        </Fragment>
      ))}
    </div>
  );
}
