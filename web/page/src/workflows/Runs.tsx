import { Empty } from "../parts/Empty";
import { LivePill } from "../parts/LivePill";
import { Page } from "../parts/Page";
import { Table } from "../parts/Table";
import { now } from "../state/clock";
import { runs } from "../state/mirror";
import { ago } from "../text/figures";
import { took } from "./steps";

export function Runs() {
  const rows = [...runs.value.values()].toReversed().map((run) => {
    const ended = run.steps.filter(({ state }) => !["pending", "running", "needs_you"].includes(state)).length;
    const link = <a href={`#/workflows/${run.id}`}>{run.name}</a>;
    return {
      key: run.id,
      cells: [
        link,
        <LivePill state={run.state} />,
        `${ended} of ${run.steps.length}`,
        ago(now() - run.started_at),
        took(run),
      ],
    };
  });
  return (
    <Page title="Workflows">
      {rows.length === 0 ? (
        <Empty headline="No workflow has run">
          Start one with <code>drover workflow run FILE</code>.
        </Empty>
      ) : (
        <div class="stack">
          <section class="card">
            <Table label="Runs" heads={["Run", "State", "Steps", "Started", "Took"]} rows={rows} />
          </section>
        </div>
      )}
    </Page>
  );
}
