import { call } from "../../api/call";
import type { SessionView } from "../../api/types";
import { FormDialog } from "../../parts/FormDialog";

export function StopDialog({ session }: { session: SessionView }) {
  return (
    <FormDialog title={`Stop ${session.name}?`} action="Stop" submit={() => call("stop", { session: session.id })}>
      <p>That ends its running turn and its processes. Its files and its queue stay, and a prompt resumes it.</p>
    </FormDialog>
  );
}
