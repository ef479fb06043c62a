import { call } from "../../api/call";
import type { SessionView, WaitingPrompt } from "../../api/types";
import { Field } from "../../parts/Field";
import { type Fields, FormDialog } from "../../parts/FormDialog";

export function EditPromptDialog({
  session,
  prompt,
  onSaved,
}: {
  session: SessionView;
  prompt: WaitingPrompt;
  onSaved(): void;
}) {
  const save = async ({ text = "" }: Fields) => {
    // The text that is shown has its secrets masked, so it must not be stored unless the user has changed it.
    if (text !== prompt.text.trim())
      await call("change_queue", { session: session.id, change: "edit", prompt_id: prompt.prompt_id, text });
    onSaved();
  };
  return (
    <FormDialog title="Edit a queued prompt" action="Save" submit={save}>
      <Field label="Text" help="It keeps its place and its attachments.">
        <textarea name="text" rows={6} defaultValue={prompt.text} required data-first />
      </Field>
    </FormDialog>
  );
}
