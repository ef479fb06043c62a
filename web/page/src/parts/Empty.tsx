import type { ComponentChildren } from "preact";

export function Empty({ headline, children }: { headline: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{headline}</strong>
      <p>{children}</p>
    </div>
  );
}
