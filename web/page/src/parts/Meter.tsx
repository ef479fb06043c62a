export function Meter({ label, percent, isHigh }: { label: string; percent: number; isHigh: boolean }) {
  const shown = Math.min(100, percent);
  return (
    <span class={isHigh ? "bar is-failed" : "bar"} role="meter" aria-label={label} aria-valuenow={shown}>
      <span style={{ width: `${shown}%` }} />
    </span>
  );
}
