import { SetupButton } from "../machines/SetupButton";
import { Button } from "../parts/Button";
import { openDialog } from "../state/dialog";
import { sessions } from "../state/mirror";
import { LimitDialog } from "./dialogs/LimitDialog";

/** The button that helps with a failure of the session's agent, if there is one. */
export function SessionRemedy({ sessionId, code }: { sessionId: string; code?: string | null }) {
  const session = sessions.value.get(sessionId);
  if (!session) return null;
  const { agent, machine, account } = session;
  if (code === "signed_out") return <SetupButton task="login" agent={agent} machine={machine} account={account} />;
  if (code === "not_installed") return <SetupButton task="install" agent={agent} machine={machine} />;
  if (code !== "rate_limited") return null;
  return <Button onPress={() => openDialog(<LimitDialog session={session} />)}>Account and limits…</Button>;
}
