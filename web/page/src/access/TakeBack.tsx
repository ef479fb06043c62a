import { act } from "../api/act";
import type { SessionView, StandingApproval } from "../api/types";
import { Button } from "../parts/Button";

export function TakeBack({ session, approval }: { session: SessionView; approval: StandingApproval }) {
  return <Button onPress={() => act("take_back", { session: session.id, ask: approval.ask_id })}>Take back</Button>;
}
