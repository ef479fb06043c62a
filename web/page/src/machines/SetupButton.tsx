import { mayAct } from "../device/credential";
import { Button } from "../parts/Button";
import { openDialog } from "../state/dialog";
import type { Setup } from "./setup";
import { SetupDialog } from "./SetupDialog";

export function SetupButton(setup: Setup) {
  return (
    <Button disabled={!mayAct.value} onPress={() => openDialog(<SetupDialog {...setup} />)}>
      {setup.task === "install" ? `Install ${setup.agent}…` : "Sign in…"}
    </Button>
  );
}
