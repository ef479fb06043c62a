import type { SessionView } from "../../api/types";
import { type Fields, FormDialog } from "../../parts/FormDialog";
import { startAndFollow } from "../follow-task";
import { DestinationFields } from "./DestinationFields";

export function MoveDialog({ session }: { session: SessionView }) {
  const move = ({ to = "", dir }: Fields) =>
    startAndFollow("move", { session: session.id, to, dir, interactive: true });
  return (
    <FormDialog title={`Move ${session.name}`} action="Move" submit={move}>
      <p>Its conversation, commits and uncommitted files go along, once its turn has ended.</p>
      <DestinationFields except={session.machine} />
    </FormDialog>
  );
}
