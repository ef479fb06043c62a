import { useEffect, useState } from "preact/hooks";
import type { TerminalSource } from "../api/types";
import { Button } from "../parts/Button";
import { TerminalPane } from "./TerminalPane";
import { useTerminal } from "./use-terminal";

/** A program that lasts as long as this component. */
export function ProgramTerminal({ source, isHidden }: { source: TerminalSource; isHidden?: boolean }) {
  const [attempt, setAttempt] = useState(0);
  const terminal = useTerminal(source, attempt);
  const { emulator, ending } = terminal;
  useEffect(() => {
    if (!isHidden) emulator?.focus();
  }, [emulator, isHidden, attempt]);
  return (
    <TerminalPane terminal={terminal} isHidden={isHidden}>
      <span class="quiet gap">
        {ending?.type === "ended" &&
          (ending.exit_code ? `It has ended with status ${ending.exit_code}.` : "It has ended.")}
      </span>
      <Button onPress={() => setAttempt(attempt + 1)}>Start it again</Button>
    </TerminalPane>
  );
}
