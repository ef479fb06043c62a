import { useState } from "preact/hooks";
import { useQuery } from "../api/use-query";
import { Button } from "../parts/Button";
import { Empty } from "../parts/Empty";
import { Loaded } from "../parts/Loaded";
import { Page } from "../parts/Page";
import { Section } from "../parts/Section";
import { AccountCard } from "./AccountCard";
import { Plot, RANGES } from "./Plot";

const EVERY_MS = 30_000;

/** Plan limits, and tokens over time. */
export function Usage() {
  const limits = useQuery("limits", {}, { everyMs: EVERY_MS });
  const spent = useQuery("usage", {}, { everyMs: EVERY_MS });
  const [range, setRange] = useState<(typeof RANGES)[number]>(RANGES[0]);
  const buttons = RANGES.map((it) => (
    <Button key={it.label} aria-pressed={it === range} onPress={() => setRange(it)}>
      {it.label}
    </Button>
  ));
  return (
    <Page title="Usage">
      <div class="stack">
        <Section title="Tokens" actions={buttons}>
          <Loaded query={spent}>{(all) => <Plot all={all} range={range} />}</Loaded>
        </Section>
        <h2>Accounts</h2>
        <Loaded query={limits}>
          {(all) =>
            all.length === 0 ? (
              <Empty headline="No agent is signed in, and none has been used" />
            ) : (
              <div class="tiles">
                {all.map((it) => (
                  <AccountCard key={`${it.machine} ${it.agent} ${it.account}`} limits={it} />
                ))}
              </div>
            )
          }
        </Loaded>
      </div>
    </Page>
  );
}
