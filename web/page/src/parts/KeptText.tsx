import type { Signal } from "@preact/signals";
import type { TextareaHTMLAttributes } from "preact";

type Props = Pick<TextareaHTMLAttributes<HTMLTextAreaElement>, "name" | "rows" | "placeholder" | "required"> & {
  /** A stored signal, so that the text outlasts its dialog. */
  text: Signal<string>;
  isFirst?: boolean;
};

export function KeptText({ text, isFirst, ...rest }: Props) {
  return (
    <textarea
      {...rest}
      data-first={isFirst}
      value={text.value}
      onInput={({ currentTarget }) => (text.value = currentTarget.value)}
    />
  );
}
