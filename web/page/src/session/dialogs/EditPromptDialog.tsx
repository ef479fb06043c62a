import { useLayoutEffect } from "preact/hooks";
import { call, failureOf } from "../../api/call";
import type { SessionView, WaitingPrompt } from "../../api/types";
import { draftOf, putBack } from "../../composer/draft";
import { Field } from "../../parts/Field";
import { type Fields, FormDialog } from "../../parts/FormDialog";
import { KeptText } from "../../parts/KeptText";
import { stored } from "../../state/stored";
import { toast } from "../../state/toasts";

interface Props {
  session: SessionView;
  prompt: WaitingPrompt;
  onSaved(): void;
}

export function EditPromptDialog({ session, prompt, onSaved }: Props) {
  const typed = stored(`edit ${prompt.prompt_id}`, "");
  useLayoutEffect(() => {
    typed.value ||= prompt.text;
    return () => void (typed.value === prompt.text && (typed.value = ""));
  }, []);
  const save = async ({ text = "" }: Fields) => {
    try {
      // The text that is shown has its secrets masked, so it must not be stored unless the user has changed it.
      if (text !== prompt.text.trim())
        await call("change_queue", { session: session.id, change: "edit", prompt_id: prompt.prompt_id, text });
    } catch (thrown) {
      if (failureOf(thrown).code !== "unknown_prompt") throw thrown;
      putBack(draftOf(session.id), { text, files: [] });
      toast("That prompt no longer waits. Your edit is in the prompt's box.");
    }
    typed.value = "";
    onSaved();
  };
  return (
    <FormDialog title="Edit a queued prompt" action="Save" submit={save}>
      <Field label="Text" help="It keeps its place and its attachments.">
        <KeptText name="text" rows={6} text={typed} required isFirst />
      </Field>
    </FormDialog>
  );
}
