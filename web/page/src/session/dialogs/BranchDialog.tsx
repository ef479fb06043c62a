import { call } from "../../api/call";
import type { SessionView } from "../../api/types";
import { Field } from "../../parts/Field";
import { type Fields, FormDialog } from "../../parts/FormDialog";
import { TextInput } from "../../parts/TextInput";
import { go, sessionHref } from "../../state/route";

export function BranchDialog({ session }: { session: SessionView }) {
  const last = session.turn - Number(session.in_turn);
  const branch = async ({ turn, name }: Fields) =>
    go(sessionHref((await call("branch", { session: session.id, turn: Number(turn), name })).id));
  return (
    <FormDialog title={`Branch ${session.name}`} action="Branch" submit={branch}>
      <p>A new session gets a copy of the conversation. It works in the same folder.</p>
      <Field label="Up to the end of turn">
        <input name="turn" type="number" min={1} max={last} defaultValue={String(last)} required />
      </Field>
      <Field label="Name">
        <TextInput name="name" placeholder="automatic" />
      </Field>
    </FormDialog>
  );
}
