interface Props {
  name: string;
  options: string[];
  /** Without one, the form holds the choice. */
  value?: string;
  onChange?(value: string): void;
}

export function Select({ name, options, value, onChange }: Props) {
  return (
    <select name={name} value={value} required onChange={({ currentTarget }) => onChange?.(currentTarget.value)}>
      {options.map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}
