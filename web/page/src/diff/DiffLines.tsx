import { useMemo } from "preact/hooks";
import { DiffChunk, type LineExtras } from "./DiffChunk";
import { type Line, type Pair, pairUp } from "./lines";

const CHUNK_ROWS = 250;

interface Props extends LineExtras {
  path: string;
  lines: Line[];
  isSplit?: boolean;
}

/** All of a file's changed lines. They are drawn in chunks, each when it is first scrolled near. */
export function DiffLines({ path, lines, isSplit = false, ...extras }: Props) {
  const chunks = useMemo(() => {
    const rows = isSplit ? pairUp(lines) : lines.map((_, at): Pair => [at, at]);
    return Array.from({ length: Math.ceil(rows.length / CHUNK_ROWS) }, (_, nth) =>
      rows.slice(nth * CHUNK_ROWS, (nth + 1) * CHUNK_ROWS),
    );
  }, [lines, isSplit]);
  return (
    <div class={isSplit ? "diff is-split" : "diff"}>
      {chunks.map((rows, nth) => (
        <DiffChunk key={nth} path={path} lines={lines} rows={rows} isSplit={isSplit} isFirst={nth === 0} {...extras} />
      ))}
    </div>
  );
}
