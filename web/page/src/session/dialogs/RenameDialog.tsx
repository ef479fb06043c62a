import { call } from "../../api/call";
import type { SessionView } from "../../api/types";
import { Field } from "../../parts/Field";
import { FormDialog } from "../../parts/FormDialog";
import { TextInput } from "../../parts/TextInput";

export function RenameDialog({ session }: { session: SessionView }) {
  return (
    <FormDialog
      title={`Rename ${session.name}`}
      action="Rename"
      submit={({ name = "" }) => call("rename", { session: session.id, name })}
    >
      <Field label="Name">
        <TextInput name="name" defaultValue={session.name} required isFirst />
      </Field>
    </FormDialog>
  );
}
