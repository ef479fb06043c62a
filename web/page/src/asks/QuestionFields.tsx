import { useRef } from "preact/hooks";
import type { Question } from "./decisions";

/** `at` is its place among the ask's questions. */
export function QuestionFields({ question, at }: { question: Question; at: number }) {
  const { text, header, takesSeveral, options } = question;
  const fields = useRef<HTMLFieldSetElement>(null);
  // With one choice, the user's own words and an option exclude each other.
  const onInput = ({ target }: Event) => {
    for (const other of takesSeveral ? [] : (fields.current?.querySelectorAll("input") ?? [])) {
      if (other === target) continue;
      if (other.type === "radio") other.checked = false;
      else other.value = "";
    }
  };
  return (
    <fieldset ref={fields} onInput={onInput}>
      <legend>
        {header && <span class="quiet">{header}: </span>}
        {text} {takesSeveral && <span class="quiet">Choose any.</span>}
      </legend>
      {options.map(({ label, description }, nth) => (
        <label key={nth} class="choice">
          {takesSeveral ? (
            <input type="checkbox" name={`choice${at}`} value={label} />
          ) : (
            <input type="radio" name={`choice${at}`} value={label} />
          )}
          {at === 0 && nth < 9 && <kbd aria-hidden="true">{nth + 1}</kbd>}
          <span>
            {label}
            {description && <small>{description}</small>}
          </span>
        </label>
      ))}
      <input
        name={`own${at}`}
        placeholder={options.length > 0 ? "Or in your own words" : "Your answer"}
        aria-label="Your own answer"
        autocomplete="off"
      />
    </fieldset>
  );
}
