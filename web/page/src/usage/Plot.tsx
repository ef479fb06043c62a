import type { Spend } from "../api/types";
import { Empty } from "../parts/Empty";
import { now } from "../state/clock";
import { count, totalCost } from "../text/figures";

const HOUR_MS = 3_600_000;
const COLOURS = 6;

export const RANGES = [
  { label: "24 hours", bars: 24, step: HOUR_MS },
  { label: "7 days", bars: 28, step: 6 * HOUR_MS },
  { label: "30 days", bars: 30, step: 24 * HOUR_MS },
] as const;

const total = (some: Spend[], what: "tokens" | "usd" = "tokens") =>
  some.reduce((sum, one) => sum + (one[what] ?? 0), 0);

export function Plot({ all, range: { bars, step } }: { all: Spend[]; range: { bars: number; step: number } }) {
  const zone = new Date().getTimezoneOffset() * 60_000;
  const first = (Math.floor((now() - zone) / step) - bars + 1) * step + zone;
  const spent = all.filter(({ at = 0 }) => at >= first);
  if (spent.length === 0) return <Empty headline="No turn has ended in that time" />;
  const agents = [...new Set(spent.map(({ agent }) => agent))].toSorted();
  const slots = Array.from({ length: bars }, (_, nth) =>
    spent.filter(({ at = 0 }) => Math.floor((at - first) / step) === nth),
  );
  const most = Math.max(1, ...slots.map((slot) => total(slot)));
  const when = (nth: number) =>
    new Date(first + nth * step).toLocaleString(
      [],
      step === HOUR_MS ? { hour: "numeric" } : { month: "short", day: "numeric" },
    );
  const of = (some: Spend[], agent: Spend["agent"]) => some.filter((one) => one.agent === agent);
  return (
    <div>
      <p class="quiet">{count(most)} tokens</p>
      <div class="plot" role="img" aria-label="Tokens over time, by agent">
        {slots.map((slot, nth) => (
          <div key={nth} title={`${when(nth)}: ${count(total(slot))} tokens`}>
            {agents.map((agent, series) => (
              <div
                key={agent}
                class={`series-${series % COLOURS}`}
                style={{ height: `${(100 * total(of(slot, agent))) / most}%` }}
              />
            ))}
          </div>
        ))}
      </div>
      <p class="axis quiet">
        {[0, bars >> 1, bars - 1].map((nth) => (
          <span key={nth}>{when(nth)}</span>
        ))}
      </p>
      <p class="legend">
        {agents.map((agent, series) => {
          const usd = total(of(spent, agent), "usd");
          return (
            <span key={agent}>
              <i class={`series-${series % COLOURS}`} />
              {`${agent}: ${count(total(of(spent, agent)))}${usd > 0 ? `, ${totalCost(usd)}` : ""}`}
            </span>
          );
        })}
      </p>
    </div>
  );
}
