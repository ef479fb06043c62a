import type { InputHTMLAttributes } from "preact";

type Props = Pick<
  InputHTMLAttributes<HTMLInputElement>,
  "name" | "value" | "defaultValue" | "placeholder" | "required"
> & {
  /** It has the focus when its dialog opens. */
  isFirst?: boolean;
  suggestions?: string[];
  onText?(text: string): void;
};

/** For a name or a path, which a phone must not correct. */
export function TextInput({ isFirst, suggestions, onText, ...rest }: Props) {
  const list = `${rest.name}-suggestions`;
  return (
    <>
      <input
        {...rest}
        list={list}
        data-first={isFirst}
        autocapitalize="off"
        autocomplete="off"
        spellcheck={false}
        onInput={({ currentTarget }) => onText?.(currentTarget.value)}
      />
      <datalist id={list}>
        {[...new Set(suggestions)].map((value) => (
          <option key={value} value={value} />
        ))}
      </datalist>
    </>
  );
}
