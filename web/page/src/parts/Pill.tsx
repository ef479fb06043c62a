/** Words with a dot in the colour of a state. */
export function Pill({ state, children }: { state: string; children?: string }) {
  return <span class={`pill is-${state}`}>{children ?? state.replaceAll("_", " ")}</span>;
}
