import type { SessionView } from "../api/types";
import { Button } from "../parts/Button";
import { CloseRow } from "../parts/CloseRow";
import { Dialog } from "../parts/Dialog";
import { closeDialog } from "../state/dialog";
import type { SessionAction } from "./actions";
import { Facts } from "./Facts";

export function SessionMenu({ session, actions }: { session: SessionView; actions: SessionAction[] }) {
  const run = (action: SessionAction) => {
    closeDialog();
    action.run();
  };
  return (
    <Dialog title={session.name} closesOnOutsideClick>
      {session.title && <p>{session.title}</p>}
      <Facts session={session} />
      <code class="quiet">{session.dir}</code>
      {session.old_copy && (
        <p class="quiet">
          Its old copy stays on {session.old_copy.machine}, in <code>{session.old_copy.dir}</code>
        </p>
      )}
      <div class="menu">
        {actions.map((action) => (
          <Button key={action.name} onPress={() => run(action)}>
            {action.label}
          </Button>
        ))}
      </div>
      <CloseRow />
    </Dialog>
  );
}
