import { Button } from "../parts/Button";
import { Pill } from "../parts/Pill";
import { confirmPrompt, deliver, onTheirWay, unconfirmedOf } from "./sending";

/** The prompts that the host has not confirmed. */
export function Unconfirmed({ sessionId }: { sessionId: string }) {
  return unconfirmedOf(sessionId).value.map((prompt) => {
    const isOnItsWay = onTheirWay.value.includes(prompt.key);
    return (
      <div key={prompt.key} class={isOnItsWay ? "task row is-sending" : "task row"}>
        <Pill state={isOnItsWay ? "working" : "needs_you"}>{isOnItsWay ? "Sending…" : "Not confirmed"}</Pill>
        <p class="gap written">{[prompt.text, ...prompt.files.map(({ name }) => name)].join("\n")}</p>
        {!isOnItsWay && (
          <div class="row">
            <Button
              class="primary"
              title="It runs once, even if it has arrived already"
              onPress={() => deliver(sessionId, prompt)}
            >
              Send again
            </Button>
            <Button onPress={() => confirmPrompt(sessionId, prompt.key)}>Forget</Button>
          </div>
        )}
      </div>
    );
  });
}
