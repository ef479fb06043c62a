import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { closeDialog } from "../state/dialog";
import { classes } from "./classes";

interface Props {
  title: string;
  class?: string;
  /** For one in which nothing is typed. */
  closesOnOutsideClick?: boolean;
  children: ComponentChildren;
}

/** Show it with `openDialog`. */
export function Dialog({ title, class: kind, closesOnOutsideClick, children }: Props) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const opened = element.current;
    opened?.showModal();
    // That gives the focus back.
    return () => opened?.close();
  }, []);
  const onClick = (event: MouseEvent) => {
    if (closesOnOutsideClick && event.detail === 1 && event.target === element.current) closeDialog();
  };
  return (
    <dialog ref={element} aria-label={title} onCancel={closeDialog} onClick={onClick}>
      <div class={classes("stack", kind)}>
        <h2 tabIndex={-1} autofocus>
          {title}
        </h2>
        {children}
      </div>
    </dialog>
  );
}
