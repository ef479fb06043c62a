import type { LimitsView } from "../api/types";
import { Meter } from "../parts/Meter";
import { now } from "../state/clock";
import { ago, count, joined, timeLeft, totalCost } from "../text/figures";

const NEARLY_USED_PERCENT = 90;

export function AccountCard({ limits }: { limits: LimitsView }) {
  const {
    agent,
    account,
    machine,
    windows = [],
    input_tokens: read = 0,
    output_tokens: written = 0,
    total_cost_usd: cost,
    reported_at: at,
  } = limits;
  return (
    <section class="card stack">
      <header>
        <h3>
          {agent} on {machine}
        </h3>
        <span class="quiet">{account}</span>
      </header>
      {windows.map(({ name, used_percent: percent, resets_at: reset }) => {
        const hasReset = !!reset && reset <= now();
        const used = hasReset ? 0 : (percent ?? undefined);
        return (
          <div key={name}>
            <p class="row">
              <span class="gap">{name.replaceAll("_", " ")}</span>
              <span class="quiet">
                {joined(
                  used !== undefined && `${Math.round(used)}% used`,
                  reset && (hasReset ? "has reset" : `resets in ${timeLeft(reset - now())}`),
                )}
              </span>
            </p>
            {used !== undefined && <Meter label={name} percent={used} isHigh={used >= NEARLY_USED_PERCENT} />}
          </div>
        );
      })}
      <p class="quiet">
        {joined(
          `${count(read)} tokens in, ${count(written)} out`,
          cost && totalCost(cost),
          at && `limits as of ${ago(now() - at)}`,
        )}
      </p>
    </section>
  );
}
