import { useRef } from "preact/hooks";
import type { SessionView } from "../api/types";
import { useAgents } from "../choices/use-agents";
import { mayAct } from "../device/credential";
import { Review } from "../review/Review";
import { route } from "../state/route";
import { AgentTerminal } from "../terminal/AgentTerminal";
import { ProgramTerminal } from "../terminal/ProgramTerminal";
import { Transcript } from "../transcript/Transcript";
import { useEventWindow } from "../transcript/use-event-window";
import { actionsFor } from "./actions";
import { Dock } from "./Dock";
import { Pending } from "./Pending";
import { SessionHeader } from "./SessionHeader";

/** One session: what it has done, and all that can be done with it. */
export function Session({ session }: { session: SessionView }) {
  const { id, archived } = session;
  const { query } = route.value;
  const tab = !archived && ["changes", "shell"].includes(route.value.tab) ? route.value.tab : "chat";
  const found = Number(query.get("at")) || undefined;
  const turn = Number(query.get("turn")) || undefined;

  const events = useEventWindow(id, found);
  const agent = useAgents(session.machine, { only: session.agent }).value?.[0];
  const actions = actionsFor(session, agent?.capabilities);
  // The shell goes on while another tab of this session is shown.
  const hasShell = useRef(false);
  hasShell.current = !archived && (hasShell.current || tab === "shell");
  const showsScreen = session.terminal && !archived && !found;

  return (
    <div class="session" data-tab={tab === "chat" && showsScreen ? "screen" : tab}>
      <SessionHeader session={session} tab={tab} actions={actions} />
      {tab === "chat" &&
        (showsScreen ? (
          <AgentTerminal session={session} />
        ) : (
          <Transcript key={found} session={session} events={events} found={found} />
        ))}
      {tab === "changes" && <Review key={turn} session={session} turn={turn} />}
      {hasShell.current && <ProgramTerminal source={{ kind: "shell", session: id }} isHidden={tab !== "shell"} />}
      <Pending session={session} />
      {tab !== "shell" && !archived && mayAct.value && (
        <Dock session={session} agent={agent} events={events} actions={actions} />
      )}
    </div>
  );
}
