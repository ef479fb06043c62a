import type { ComponentChildren } from "preact";
import { closeDialog } from "../state/dialog";
import { Button } from "./Button";

/** The end of a dialog that submits nothing. */
export function CloseRow({ children }: { children?: ComponentChildren }) {
  return (
    <footer class="row">
      {children}
      <span class="gap" />
      <Button onPress={closeDialog}>Close</Button>
    </footer>
  );
}
