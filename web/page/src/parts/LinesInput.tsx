interface Props {
  name: string;
  value: string;
  onText(text: string): void;
}

/** For several names or paths, which a phone must not correct. */
export function LinesInput({ onText, ...rest }: Props) {
  return (
    <textarea
      {...rest}
      rows={2}
      autocapitalize="off"
      autocomplete="off"
      spellcheck={false}
      onInput={({ currentTarget }) => onText(currentTarget.value)}
    />
  );
}
