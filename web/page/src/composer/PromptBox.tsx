import type { Signal } from "@preact/signals";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { attach, type Draft } from "./draft";
import { type Choice, type Completer, useCompletion } from "./use-completion";

/** A longer paste becomes a file, since a browser is slow to lay it out. */
const MOST_PASTED_LETTERS = 100_000;

interface Props {
  draft: Signal<Draft>;
  complete?: Completer;
  takesFiles: boolean;
  submit(): void;
}

/** The text of a prompt, with its menu of completions. */
export function PromptBox({ draft, complete, takesFiles, submit }: Props) {
  const { text } = draft.value;
  const box = useRef<HTMLTextAreaElement>(null);
  const [caret, setCaret] = useState(0);
  const { choices, isForThisWord, start, selected, select, close } = useCompletion(text, caret, complete);
  useLayoutEffect(() => {
    box.current?.parentElement?.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  }, [selected]);

  const read = () => {
    if (!box.current) return;
    if (box.current.value !== draft.value.text) draft.value = { ...draft.value, text: box.current.value };
    setCaret(box.current.selectionEnd);
  };
  const choose = (choice: Choice) => {
    // A folder's path can be completed further.
    box.current?.setRangeText(choice.text + (choice.text.endsWith("/") ? "" : " "), start, caret, "end");
    read();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing || event.shiftKey) return;
    const choice = isForThisWord ? choices[selected] : undefined;
    const step = { ArrowDown: 1, ArrowUp: choices.length - 1 }[event.key];
    const isTouch = matchMedia("(pointer: coarse)").matches;
    if (choice && step !== undefined) select((selected + step) % choices.length);
    else if (choice && event.key === "Escape") close();
    else if (choice && (event.key === "Tab" || event.key === "Enter")) choose(choice);
    else if (event.key === "Enter" && (!isTouch || event.ctrlKey || event.metaKey)) submit();
    else return;
    event.preventDefault();
  };
  const addFiles = (event: Event, data: DataTransfer | null) => {
    const pasted = data?.getData("text/plain") ?? "";
    if (takesFiles && pasted.length > MOST_PASTED_LETTERS) {
      event.preventDefault();
      void attach(draft, new File([pasted], "pasted.txt"));
    }
    // Cells that are copied from a spreadsheet come as a picture too.
    if (!takesFiles || !data?.files.length || (event.type === "paste" && data.types.includes("text/rtf"))) return;
    event.preventDefault();
    for (const file of data.files) void attach(draft, file);
  };

  return (
    <>
      {choices.length > 0 && (
        <ul
          class="completions"
          id="completions"
          role="listbox"
          aria-label="Completions"
          tabIndex={0}
          onMouseDown={(event) => event.preventDefault()}
        >
          {choices.map((choice, at) => (
            <li
              key={choice.text}
              id={`completion-${at}`}
              role="option"
              aria-selected={at === selected}
              onClick={() => choose(choice)}
            >
              <code>{choice.text}</code> <span class="quiet">{choice.note}</span>
            </li>
          ))}
        </ul>
      )}
      <textarea
        ref={box}
        aria-label="Prompt"
        aria-activedescendant={choices.length > 0 ? `completion-${selected}` : undefined}
        aria-controls={choices.length > 0 ? "completions" : undefined}
        placeholder="What should it do?"
        rows={1}
        value={text}
        onInput={read}
        onClick={read}
        onKeyUp={read}
        onKeyDown={onKeyDown}
        onBlur={() => setCaret(0)}
        onPaste={(event) => addFiles(event, event.clipboardData)}
        onDrop={(event) => addFiles(event, event.dataTransfer)}
      />
    </>
  );
}
