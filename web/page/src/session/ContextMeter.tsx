import type { SessionView } from "../api/types";
import { Meter } from "../parts/Meter";
import { count } from "../text/figures";

const NEARLY_FULL_PERCENT = 80;

export function ContextMeter({ session: { context } }: { session: SessionView }) {
  if (!context) return null;
  const { used_tokens: used, max_tokens: most } = context;
  const percent = most ? Math.floor((used * 100) / most) : undefined;
  return (
    <span class="context quiet" title={most ? `${count(used)} of ${count(most)} tokens` : undefined}>
      context {percent === undefined ? count(used) : `${percent}%`}
      {percent !== undefined && <Meter label="Context" percent={percent} isHigh={percent >= NEARLY_FULL_PERCENT} />}
    </span>
  );
}
