import { Field } from "../../parts/Field";
import { Select } from "../../parts/Select";
import { TextInput } from "../../parts/TextInput";
import { machines } from "../../state/mirror";

/** The fields `to` and `dir`: where a session goes on. */
export function DestinationFields({ except }: { except?: string }) {
  return (
    <>
      <Field label="To">
        <Select name="to" options={[...machines.value.keys()].filter((name) => name !== except)} />
      </Field>
      <Field
        label="Folder there"
        help="A clone to put its lane in, or a new folder, which is made. A session outside git needs one."
      >
        <TextInput name="dir" placeholder="automatic" />
      </Field>
    </>
  );
}
