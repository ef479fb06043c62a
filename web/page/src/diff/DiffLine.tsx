import type { ComponentChildren } from "preact";
import type { Line } from "./lines";

const SIGNS = { added: "+", removed: "-", same: " " };

interface Props {
  line: Line;
  /** In a side-by-side view: which of its numbers it shows. */
  side?: "old" | "new";
  onComment?(line: Line): void;
  children: ComponentChildren;
}

export function DiffLine({ line, side, onComment, children }: Props) {
  if (line.kind === "remark") return <div class="diff-remark">{line.text}</div>;
  const number = side ? line[side] : (line.new ?? line.old);
  const label = `Comment on ${line.kind === "removed" ? "removed " : ""}line ${line.new ?? line.old}`;
  return (
    <div class={`diff-line is-${line.kind}`}>
      {onComment ? (
        <button type="button" class="line-number" aria-label={label} onClick={() => onComment(line)}>
          {number}
        </button>
      ) : (
        number !== undefined && <span class="line-number">{number}</span>
      )}
      <span class="line-sign">{SIGNS[line.kind]}</span>
      <code>
        {children}
        {line.text.endsWith("\r") && <span class="line-end">␍</span>}
      </code>
    </div>
  );
}
