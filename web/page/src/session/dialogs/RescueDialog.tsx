import type { SessionView } from "../../api/types";
import { Field } from "../../parts/Field";
import { type Fields, FormDialog } from "../../parts/FormDialog";
import { Select } from "../../parts/Select";
import { TextInput } from "../../parts/TextInput";
import { machines } from "../../state/mirror";
import { startTask } from "../../tasks/tasks";

export function RescueDialog({ session }: { session: SessionView }) {
  const { id, name, machine, link } = session;
  // Its card stays, since it tells what is lost.
  const rescue = ({ to = "", dir }: Fields) => startTask("rescue", { session: id, to, dir, interactive: true });
  const destinations = [...machines.value.keys()].filter((other) => other !== machine || link === "up");
  return (
    <FormDialog title={`Rescue ${name}`} action="Rescue" isDangerous submit={rescue}>
      <p>
        It goes on from the backup of turn {session.backed_up_turn}, without what it has done on {machine} since. If{" "}
        {machine} comes back, the copy there is stopped.
      </p>
      <Field label="To">
        <Select name="to" options={destinations} />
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
