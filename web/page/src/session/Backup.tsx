import type { SessionView } from "../api/types";
import { mayAct } from "../device/credential";
import { Button } from "../parts/Button";
import { Trouble } from "../parts/Trouble";
import { openDialog } from "../state/dialog";
import { RescueDialog } from "./dialogs/RescueDialog";
import { canBeRescued } from "./standing";

/** A backup that has failed, and the offer to go on from the last one. */
export function Backup({ session }: { session: SessionView }) {
  // A machine on demand is meant to be away at times.
  const offersRescue = canBeRescued(session) && (session.trouble || !session.allocation) && mayAct.value;
  return (
    <>
      {session.backup_error && <Trouble failure={session.backup_error} />}
      {offersRescue && (
        <div class="task row">
          <span class="gap">It can go on from the backup of turn {session.backed_up_turn}.</span>
          <Button onPress={() => openDialog(<RescueDialog session={session} />)}>Rescue…</Button>
        </div>
      )}
    </>
  );
}
