import type { SessionView } from "../../api/types";
import { type Fields, FormDialog } from "../../parts/FormDialog";
import { startTask } from "../../tasks/tasks";
import { DestinationFields } from "./DestinationFields";

export function RescueDialog({ session }: { session: SessionView }) {
  const { id, name, machine, link } = session;
  // Its card stays, since it tells what is lost.
  const rescue = ({ to = "", dir }: Fields) => startTask("rescue", { session: id, to, dir, interactive: true });
  return (
    <FormDialog title={`Rescue ${name}`} action="Rescue" isDangerous submit={rescue}>
      <p>
        It goes on from the backup of turn {session.backed_up_turn}, without what it has done on {machine} since. If{" "}
        {machine} comes back, the copy there is stopped.
      </p>
      <DestinationFields except={link === "down" ? machine : undefined} />
    </FormDialog>
  );
}
