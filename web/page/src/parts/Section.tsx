import type { ComponentChildren } from "preact";

export function Section({
  title,
  actions,
  children,
}: {
  title: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="card stack">
      <header class="row">
        <h2 class="gap">{title}</h2>
        {actions}
      </header>
      {children}
    </section>
  );
}
