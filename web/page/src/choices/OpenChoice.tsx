import { useLayoutEffect, useRef } from "preact/hooks";
import { Field } from "../parts/Field";

interface Props {
  name: "model" | "effort";
  label: string;
  value: string;
  suggestions: string[];
  onFocus(): void;
  choose(value: string): void;
}

/** It shows `value`, and goes back to that after an edit, until the change has been made. */
export function OpenChoice({ name, label, value, suggestions, onFocus, choose }: Props) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (input.current) input.current.value = value;
  }, [value]);
  const onChange = ({ currentTarget }: { currentTarget: HTMLInputElement }) => {
    const wanted = currentTarget.value.trim();
    currentTarget.value = value;
    if (wanted !== value) choose(wanted);
  };
  return (
    <Field label={label}>
      <input
        ref={input}
        name={name}
        placeholder="default"
        list={`${name}s`}
        autocapitalize="off"
        autocomplete="off"
        onFocus={onFocus}
        onChange={onChange}
      />
      <datalist id={`${name}s`}>
        {[...new Set(suggestions)].map((suggestion) => (
          <option key={suggestion} value={suggestion} />
        ))}
      </datalist>
    </Field>
  );
}
