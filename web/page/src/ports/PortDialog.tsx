import type { SessionView } from "../api/types";
import { Field } from "../parts/Field";
import { FormDialog } from "../parts/FormDialog";
import { openPort } from "./open-port";

export function PortDialog({ session }: { session: SessionView }) {
  return (
    <FormDialog
      title={`Open a port of ${session.machine}`}
      action="Open"
      submit={({ port }) => openPort(session, Number(port))}
    >
      <Field label="Port" help="It is served on the computer that runs drover.">
        <input name="port" type="number" min={1} max={65_535} required data-first />
      </Field>
    </FormDialog>
  );
}
