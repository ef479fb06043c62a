import { useLayoutEffect, useRef } from "preact/hooks";
import { inert } from "../text/inert";

// oxlint-disable-next-line no-control-regex
const COLOUR_CODE = /\x1b\[[0-9;]*[A-Za-z]/g;

interface Props {
  text: string;
  label: string;
  /** For a program's output, whose verdict is its last line. */
  startsAtEnd?: boolean;
}

/** All of a text, in a box that scrolls. */
export function Output({ text, label, startsAtEnd }: Props) {
  const box = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => {
    if (startsAtEnd) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text, startsAtEnd]);
  if (!text.trim()) return null;
  return (
    <pre class="output" ref={box} tabIndex={0} role="group" aria-label={label}>
      {inert(startsAtEnd ? text.replace(COLOUR_CODE, "") : text).trimEnd()}
    </pre>
  );
}
