import { Button } from "../parts/Button";
import { device } from "./credential";
import { canPush, hasPush, wantsPush } from "./push";
import { PushButton } from "./PushButton";

/** Stands on a device's board until the user has chosen, and again if its pushes have stopped. */
export function PushOffer() {
  if (!device.value || !canPush || hasPush.value !== false || wantsPush.value === false) return null;
  return (
    <div class="card row">
      <span class="gap">
        {wantsPush.value ? "This device no longer gets notifications." : "Be told here when a session needs you."}
      </span>
      <PushButton />
      <Button onPress={() => (wantsPush.value = false)}>No thanks</Button>
    </div>
  );
}
