import { useEffect, useState } from "preact/hooks";
import { act } from "../api/act";
import type { SessionView } from "../api/types";
import { Button } from "../parts/Button";
import { TerminalPane } from "./TerminalPane";
import { useTerminal } from "./use-terminal";
import { connectionCount } from "../state/connection";

const RETRY_MS = 1000;

/** A terminal agent's screen, or the last one that it had. */
export function AgentTerminal({ session }: { session: SessionView }) {
  const [attempt, setAttempt] = useState(0);
  const terminal = useTerminal({ kind: "agent", session: session.id }, [attempt, connectionCount.value]);
  const { ending } = terminal;
  // Any change of the session may have started its program again.
  const changedAt = ending?.type === "ended" ? session.last_seq : 0;
  const [endedAt, setEndedAt] = useState(0);
  useEffect(() => {
    if (!ending || (ending.type === "ended" && changedAt === endedAt)) return undefined;
    const timer = setTimeout(
      () => {
        setEndedAt(changedAt);
        setAttempt(attempt + 1);
      },
      ending.type === "failed" ? RETRY_MS : 0,
    );
    return () => clearTimeout(timer);
  }, [ending, changedAt]);
  return (
    <TerminalPane terminal={terminal}>
      <span class="quiet gap">
        {ending?.type === "ended"
          ? "Its program has ended. This was its last screen."
          : "It takes no keys until it is back."}
      </span>
      {ending?.type === "ended" && (
        <Button onPress={() => act("resume", { session: session.id })}>Start it again</Button>
      )}
    </TerminalPane>
  );
}
