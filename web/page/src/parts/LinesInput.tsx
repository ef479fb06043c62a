const MOST_ROWS = 8;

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
      rows={Math.min(rest.value.split("\n").length + 1, MOST_ROWS)}
      autocapitalize="off"
      autocomplete="off"
      spellcheck={false}
      onInput={({ currentTarget }) => onText(currentTarget.value)}
    />
  );
}
