import type { SessionView } from "../../api/types";
import { Field } from "../../parts/Field";
import { type Fields, FormDialog } from "../../parts/FormDialog";
import { Select } from "../../parts/Select";
import { TextInput } from "../../parts/TextInput";
import { machines } from "../../state/mirror";
import { startAndFollow } from "../follow-task";

export function MoveDialog({ session }: { session: SessionView }) {
  const move = ({ to = "", dir }: Fields) =>
    startAndFollow("move", { session: session.id, to, dir, interactive: true });
  return (
    <FormDialog title={`Move ${session.name}`} action="Move" submit={move}>
      <p>Its conversation, commits and uncommitted files go along, once its turn has ended.</p>
      <Field label="To">
        <Select name="to" options={[...machines.value.keys()].filter((name) => name !== session.machine)} />
      </Field>
      <Field
        label="Folder there"
        help="A clone to put its lane in, or a new folder, which is made. A session outside git needs one."
      >
        <TextInput name="dir" placeholder="automatic" />
      </Field>
    </FormDialog>
  );
}
