import type { SessionView } from "../../api/types";
import { FormDialog } from "../../parts/FormDialog";
import { startAndFollow } from "../follow-task";

export function GiveUpMoveDialog({ session: { id, name, machine, moving_to: destination } }: { session: SessionView }) {
  return (
    <FormDialog
      title={`Give up the move of ${name}?`}
      action="Give it up"
      isDangerous
      submit={() => startAndFollow("move", { session: id, to: machine, force: true })}
    >
      <p>
        It goes on at {machine}. Do this only if {destination} is gone for good: the session may have arrived there, and
        would then exist twice.
      </p>
    </FormDialog>
  );
}
