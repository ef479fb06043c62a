import { call } from "../../api/call";
import type { SessionView } from "../../api/types";
import { CloseRow } from "../../parts/CloseRow";
import { Dialog } from "../../parts/Dialog";
import { FormDialog } from "../../parts/FormDialog";
import { Output } from "../../parts/Output";
import { openDialog } from "../../state/dialog";

const quoted = (word: string) => (/^[\w./=:@-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`);

export function ReleaseDialog({ session }: { session: SessionView }) {
  const release = async () => {
    const { machine, dir, command } = await call("release", { session: session.id });
    openDialog(
      <Dialog title={`Run this on ${machine}`}>
        <Output label="Command" text={`cd ${quoted(dir)} && ${command.map(quoted).join(" ")}`} />
        <CloseRow />
      </Dialog>,
    );
  };
  return (
    <FormDialog title="Go on outside drover?" action="Stop it" submit={release}>
      <p>{session.name} stops, and you get the command that opens its conversation in the agent's own program.</p>
    </FormDialog>
  );
}
