// An ask takes an answer only once it has been seen. A letter only selects a button, since prose has letters too, and
// Ctrl and Enter press it.

import { useRef, useState } from "preact/hooks";
import { mayAnswer } from "../device/credential";
import { classes } from "../parts/classes";
import { go } from "../state/route";
import { inert } from "../text/inert";
import { AskSubject, headlineOf } from "./AskSubject";
import { hasTypedSinceFocus, isAmidTyping, isLetter, trackCards, useIsSeen } from "./attention";
import { useKeptWords } from "./kept-words";
import type { OpenAsk } from "./open-asks";
import { type Action, useAnswer } from "./use-answer";

export function AskCard({ open, namesAsker = false }: { open: OpenAsk; namesAsker?: boolean }) {
  const { ask, asker } = open;
  const form = useRef<HTMLFormElement>(null);
  const { step, actions, isIncomplete, isAnswered } = useAnswer(ask);
  const keepWords = useKeptWords(ask.ask_id, form, step);
  const shows = `${open.key} ${step}`;
  const isSeen = useIsSeen(shows);
  const [selectedKey, setSelectedKey] = useState("");
  const selected = actions.find(({ key }) => key === selectedKey);
  const isReady = () => isSeen() && !isAnswered.current;

  const run = (action: Action | undefined) => {
    trackCards();
    setSelectedKey("");
    if (form.current && isReady()) action?.run(form.current);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const isInWords = event.target instanceof HTMLInputElement && event.target.type === "text";
    if (event.key === "Enter" && !event.repeat && !event.isComposing && (isInWords || event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      return run(isInWords ? actions.find((action) => action.isPrimary) : selected);
    }
    // Beside a prompt's box, letters are text for that.
    if (event.target !== form.current || !isLetter(event) || document.querySelector(".composer")) return;
    const isMeant = isReady() && !isAmidTyping(event);
    const option = form.current?.querySelectorAll<HTMLElement>("[name=choice0]")[Number(event.key) - 1];
    if (isMeant) option?.click();
    setSelectedKey(!isMeant ? "" : option ? "y" : event.key);
    if (isMeant && event.key === "o") go(asker.href);
  };
  const onClick = (event: MouseEvent, action: Action) => {
    if (event.detail === 1 || (event.detail === 0 && !hasTypedSinceFocus())) run(action);
  };

  return (
    <form
      class="ask"
      ref={form}
      data-shows={shows}
      tabIndex={0}
      aria-label={`${asker.name} asks: ${headlineOf(open)} ${ask.ask_id.slice(-4)}`}
      onSubmit={(event) => event.preventDefault()}
      onInput={keepWords}
      onKeyDown={onKeyDown}
      onBlur={() => setSelectedKey("")}
    >
      <AskSubject open={open} namesAsker={namesAsker} />
      {step === "always" && (
        <p class="covers" role="alert">
          Always allow {inert(ask.always_covers ?? `what the agent counts as like this ${ask.tool_name} call`)}?
        </p>
      )}
      {step === "reason" && (
        <input
          name="reason"
          aria-label="Reason"
          placeholder="What should it do instead?"
          autocomplete="off"
          ref={(input) => void (input?.value || input?.focus())}
        />
      )}
      {actions.length === 0 && (
        <p class="quiet">
          {mayAnswer.value ? "Answer this in the session's terminal." : "This device may only watch."}
        </p>
      )}
      <footer class="row">
        {actions.map((action) => (
          <button
            key={`${step} ${action.key}`}
            type="button"
            class={classes(action.isPrimary && "primary", action === selected && "is-selected")}
            aria-disabled={!isReady()}
            // With the focus, it would be pressed by the next space that is typed.
            onMouseDown={(event) => event.preventDefault()}
            onKeyDown={(event) => event.repeat && event.key !== "Tab" && event.preventDefault()}
            onClick={(event) => onClick(event, action)}
          >
            {action.label}
          </button>
        ))}
        <span class="selection" role="status">
          {selected
            ? `Ctrl+Enter: ${selected.label}`
            : isIncomplete && (ask.kind === "grant" ? "Choose a scope." : "Answer every part.")}
        </span>
      </footer>
    </form>
  );
}
