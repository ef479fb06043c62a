import type { ComponentChildren } from "preact";

export function Page({
  title,
  actions,
  children,
}: {
  title: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <div class="page">
      <header class="row">
        <h1 class="gap">{title}</h1>
        {actions}
      </header>
      {children}
    </div>
  );
}
