import { useState } from "preact/hooks";
import { act } from "../api/act";
import type { AgentView, Capabilities, SessionView } from "../api/types";
import { Choices } from "../choices/Choices";
import { Composer } from "../composer/Composer";
import { draftOf, EMPTY_DRAFT, isEmpty } from "../composer/draft";
import { sendPrompt } from "../composer/sending";
import { Button } from "../parts/Button";
import { Icon } from "../parts/Icon";
import { toast } from "../state/toasts";
import { choose, type SessionAction, tabActions } from "./actions";
import { complete, readEntered } from "./slash";
import { hasTurn } from "./standing";

interface Props {
  session: SessionView;
  agent?: AgentView;
  flags: Capabilities;
  actions: SessionAction[];
}

export function SessionComposer({ session, agent, flags, actions }: Props) {
  const [showsChoices, setShowsChoices] = useState(false);
  const draft = draftOf(session.id);
  const commands = [...actions, ...tabActions(session)];
  const isAtWork = hasTurn(session);
  // While the link is down the flags may be unknown, and an image still has to arrive as one.
  const acceptsImages = flags.accepts_images !== false;

  const submit = (now = false) => {
    const { text, files } = draft.value;
    if (isEmpty(draft.value)) return;
    const entered = readEntered(session, commands, text);
    if ("mistake" in entered) return toast(entered.mistake);
    draft.value = "run" in entered ? { text: "", files } : EMPTY_DRAFT;
    if ("run" in entered) entered.run();
    else void sendPrompt(session.id, { text: entered.prompt, files }, { now, acceptsImages });
  };

  return (
    <Composer
      draft={draft}
      label={isAtWork ? "Queue" : "Send"}
      takesFiles={!session.terminal}
      acceptsImages={acceptsImages}
      complete={(word) => complete(session, commands, word)}
      submit={() => submit()}
    >
      {agent && !session.terminal && (
        <>
          <Button
            class="choices-toggle"
            aria-label={`Settings: ${session.mode} mode`}
            aria-expanded={showsChoices}
            onPress={() => setShowsChoices(!showsChoices)}
          >
            <Icon name="settings" />
            {session.mode}
          </Button>
          <div class="choices">
            <Choices agent={agent} chosen={session} choose={(name, value) => choose(session, name, value)} />
          </div>
        </>
      )}
      <span class="gap" />
      {isAtWork && flags.can_steer && (
        <Button key="steer" onPress={() => submit(true)}>
          Steer
        </Button>
      )}
      {/* It keeps its place when the turn has ended, so that a second click meets no other button. */}
      <Button key="interrupt" disabled={!isAtWork} onPress={() => act("interrupt", { session: session.id })}>
        Interrupt
      </Button>
    </Composer>
  );
}
