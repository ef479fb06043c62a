import { useEffect } from "preact/hooks";
import { act } from "../api/act";
import type { SessionView, WaitingPrompt } from "../api/types";
import { useQuery } from "../api/use-query";
import { confirmPrompt } from "../composer/sending";
import { Button } from "../parts/Button";
import { Fold } from "../parts/Fold";
import { Loaded } from "../parts/Loaded";
import { openDialog } from "../state/dialog";
import { plural } from "../text/figures";
import { EditPromptDialog } from "./dialogs/EditPromptDialog";
import { isQueueHeld } from "./standing";

function noteOf(prompt: WaitingPrompt): string {
  if (prompt.has_drop_waiting) return "It is dropped when the machine is back, unless it has started by then.";
  if (prompt.has_edit_waiting) return "The edit waits for the machine, which may start the prompt first.";
  return prompt.in_outbox ? "It waits in the outbox until the machine is back." : "";
}

export function Queue({ session }: { session: SessionView }) {
  const { id, queued, outbox, updated_at: updatedAt } = session;
  const queue = useQuery("queue", queued > 0 ? { session: id } : undefined, {
    everyMs: 3000,
    renewWith: [queued, outbox, updatedAt],
  });
  useEffect(() => queue.value?.forEach((prompt) => confirmPrompt(id, prompt.prompt_id)), [queue.value]);
  const drop = (prompts: WaitingPrompt[]) =>
    act("change_queue", { session: id, change: "drop", prompt_ids: prompts.map((prompt) => prompt.prompt_id) }).then(
      queue.refresh,
    );

  return (
    <>
      {queued > 0 && (
        <Fold
          class="queue"
          isOpenAtFirst
          summary={
            <>
              <strong>Queue</strong>
              {plural(queued, "prompt")}
            </>
          }
        >
          <Loaded query={queue}>
            {(prompts) => (
              <ol class="entries">
                {prompts.map((prompt) => (
                  <li key={prompt.prompt_id}>
                    <p class="gap written">
                      {prompt.text}
                      <small>{noteOf(prompt)}</small>
                    </p>
                    <Button
                      onPress={() =>
                        openDialog(<EditPromptDialog session={session} prompt={prompt} onSaved={queue.refresh} />)
                      }
                    >
                      Edit
                    </Button>
                    <Button disabled={prompt.has_drop_waiting} onPress={() => drop([prompt])}>
                      Drop
                    </Button>
                  </li>
                ))}
                {prompts.length > 1 && (
                  <li>
                    <span class="gap" />
                    <Button onPress={() => drop(prompts)}>Drop all</Button>
                  </li>
                )}
              </ol>
            )}
          </Loaded>
        </Fold>
      )}
      {(isQueueHeld(session) || session.state === "paused") && (
        <div class="row held">
          <Button onPress={() => act("resume", { session: id })}>Resume</Button>
          <span class="quiet">The queue is held.</span>
        </div>
      )}
    </>
  );
}
