import type { RunView, StepView } from "../api/types";
import { useQuery } from "../api/use-query";
import { Markdown } from "../markdown/Markdown";
import { Loaded } from "../parts/Loaded";
import { Output } from "../parts/Output";
import { Trouble } from "../parts/Trouble";
import { sessionHref } from "../state/route";
import { joined } from "../text/figures";
import { awaitedBy, labelOf } from "./steps";

export function StepDetails({ run, step, at }: { run: RunView; step: StepView; at: number }) {
  const { machine, tries, note, error, session_id: sessionId } = step;
  // A delta has only the start of each output.
  const whole = useQuery("show_workflow", { run: run.id }, { renewWith: [run.steps.map(({ state }) => state), tries] });
  const awaited = awaitedBy(step, run.steps);
  return (
    <section class="card stack" aria-label={labelOf(step)}>
      <header class="row">
        <h2>{labelOf(step)}</h2>
        <span class="quiet gap">
          {joined(
            machine && `on ${machine}`,
            awaited.length > 0 && `after ${awaited.join(", ")}`,
            tries > 1 && `${tries} tries`,
            note,
          )}
        </span>
        {sessionId && <a href={sessionHref(sessionId)}>{step.session}</a>}
      </header>
      {error && <Trouble failure={error} />}
      <Loaded query={whole}>
        {({ steps }) => {
          const { output = "", stderr = "" } = steps[at]?.name === step.name ? steps[at] : {};
          return (
            <>
              {output && <h3>Output</h3>}
              {step.kind === "agent" ? <Markdown text={output} /> : <Output label="Output" text={output} startsAtEnd />}
              {stderr.trim() && <h3>Standard error</h3>}
              <Output label="Standard error" text={stderr} startsAtEnd />
            </>
          );
        }}
      </Loaded>
    </section>
  );
}
