import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { failureOf } from "../api/call";
import type { Failure } from "../api/types";
import { closeDialog } from "../state/dialog";
import { Button } from "./Button";
import { Dialog } from "./Dialog";
import { Trouble } from "./Trouble";

/** A form's fields by name, trimmed, and without the empty ones. */
export type Fields = Record<string, string | undefined>;

interface Props {
  title: string;
  /** The label of the button that submits it. */
  action: string;
  isDangerous?: boolean;
  isDisabled?: boolean;
  /** If it rejects, the dialog shows why and stays open. */
  submit(fields: Fields): Promise<unknown>;
  children: ComponentChildren;
}

function read(form: HTMLFormElement): Fields {
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim() || undefined]));
}

export function FormDialog({ title, action, isDangerous, isDisabled, submit, children }: Props) {
  const form = useRef<HTMLFormElement>(null);
  const isSending = useRef(false);
  const [failure, setFailure] = useState<Failure>();
  useLayoutEffect(() => {
    const first = form.current?.querySelector<HTMLElement>("[data-first]");
    first?.focus();
    if (first instanceof HTMLInputElement) first.select();
  }, []);
  const onSubmit = async (event: SubmitEvent & { currentTarget: HTMLFormElement }) => {
    event.preventDefault();
    if (isSending.current) return;
    isSending.current = true;
    try {
      await submit(read(event.currentTarget));
      if (form.current?.isConnected) closeDialog();
    } catch (thrown) {
      setFailure(failureOf(thrown));
    }
    isSending.current = false;
  };
  // A double click on the button that opens the dialog must not also submit it.
  const onClick = (event: MouseEvent) => event.detail > 1 && event.preventDefault();
  return (
    <Dialog title={title}>
      <form class="stack" ref={form} onSubmit={onSubmit}>
        {children}
        {failure && <Trouble failure={failure} />}
        <footer class="row">
          <span class="gap" />
          <Button onPress={closeDialog}>Cancel</Button>
          <button class={isDangerous ? "dangerous" : "primary"} disabled={isDisabled} onClick={onClick}>
            {action}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
