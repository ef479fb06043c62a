import { useState } from "preact/hooks";
import { act } from "../api/act";
import type { RunView } from "../api/types";
import { AskCard } from "../asks/AskCard";
import { asksOf, gatesOf } from "../asks/open-asks";
import { Button } from "../parts/Button";
import { LivePill } from "../parts/LivePill";
import { Page } from "../parts/Page";
import { Trouble } from "../parts/Trouble";
import { sessions } from "../state/mirror";
import { StepDetails } from "./StepDetails";
import { StepGraph } from "./StepGraph";
import { took } from "./steps";

export function Run({ run }: { run: RunView }) {
  const { id, steps, error } = run;
  const [choice, choose] = useState<number>();
  const failed = steps.findIndex(({ state }) => state === "failed");
  const at =
    choice ?? (failed >= 0 ? failed : steps.findLastIndex(({ state }) => state !== "pending" && state !== "skipped"));
  const step = steps[at];
  const own = [...new Set(steps.map((it) => it.session_id))].flatMap(
    (sessionId) => sessions.value.get(sessionId ?? "") ?? [],
  );
  const hasEnded = Boolean(run.ended_at);
  // Both keep their places, so that a second click on Cancel doesn't resume.
  const actions = (
    <div class="row">
      <LivePill state={run.state} />
      <span class="quiet">{took(run)}</span>
      <Button disabled={!hasEnded || run.state === "succeeded"} onPress={() => act("resume_workflow", { run: id })}>
        Resume
      </Button>
      <Button disabled={hasEnded} onPress={() => act("cancel_workflow", { run: id })}>
        Cancel
      </Button>
    </div>
  );
  return (
    <Page title={run.name} actions={actions}>
      {/* The step that has failed shows the rest of it. */}
      {error && <Trouble failure={failed >= 0 ? { message: error.message.split("\n", 1).join() } : error} />}
      <StepGraph steps={steps} chosen={at} choose={choose} />
      <div class="stack">
        {[...gatesOf(run), ...own.flatMap(asksOf)].map((open) => (
          <AskCard key={open.key} open={open} namesAsker />
        ))}
        {step && <StepDetails run={run} step={step} at={at} />}
      </div>
    </Page>
  );
}
