import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { classes } from "./classes";

interface Props {
  summary: ComponentChildren;
  /** It holds until the user opens or closes the fold. */
  isOpenAtFirst?: boolean;
  class?: string;
  children: ComponentChildren;
}

/** Its children are drawn only while it is open. */
export function Fold({ summary, isOpenAtFirst = false, class: kind, children }: Props) {
  const [choice, setChoice] = useState<boolean>();
  const isOpen = choice ?? isOpenAtFirst;
  const toggle = (event: Event) => {
    event.preventDefault();
    setChoice(!isOpen);
  };
  return (
    <details class={classes("fold", kind)} open={isOpen}>
      <summary onClick={toggle}>{summary}</summary>
      {isOpen && children}
    </details>
  );
}
