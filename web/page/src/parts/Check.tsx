interface Props {
  label: string;
  name?: string;
  checked?: boolean;
  onChange?(isChecked: boolean): void;
}

export function Check({ label, name, checked, onChange }: Props) {
  return (
    <label class="choice">
      <input
        type="checkbox"
        name={name}
        checked={checked}
        onChange={({ currentTarget }) => onChange?.(currentTarget.checked)}
      />
      {label}
    </label>
  );
}
