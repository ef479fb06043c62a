import { failureOf } from "../api/call";
import { Button } from "../parts/Button";
import { showFailure } from "../state/toasts";
import { hasPush, turnPushOff, turnPushOn } from "./push";

export function PushButton() {
  const toggle = () => (hasPush.value ? turnPushOff() : turnPushOn()).catch((thrown) => showFailure(failureOf(thrown)));
  return (
    <Button class={hasPush.value ? undefined : "primary"} disabled={hasPush.value === undefined} onPress={toggle}>
      {hasPush.value ? "Turn notifications off" : "Turn notifications on"}
    </Button>
  );
}
