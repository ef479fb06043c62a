import { call } from "../../api/call";
import type { SessionView } from "../../api/types";
import { useAgents } from "../../choices/use-agents";
import { Field } from "../../parts/Field";
import { type Fields, FormDialog } from "../../parts/FormDialog";
import { Loaded } from "../../parts/Loaded";
import { Select } from "../../parts/Select";
import { go, sessionHref } from "../../state/route";

export function HandoffDialog({ session }: { session: SessionView }) {
  const agents = useAgents(session.machine);
  const handOff = async ({ agent = "", text = "" }: Fields) => {
    go(sessionHref((await call("handoff", { session: session.id, agent, prompt: { text } })).session_id));
  };
  return (
    <FormDialog
      title={`Hand ${session.name} to another agent`}
      action="Hand over"
      isDisabled={!agents.value}
      submit={handOff}
    >
      <p>This session stops. The other agent starts in the same folder, with a digest of its turns.</p>
      <Loaded query={agents}>
        {(found) => (
          <Field label="Agent">
            <Select name="agent" options={found.filter(({ installed }) => installed).map(({ agent }) => agent)} />
          </Field>
        )}
      </Loaded>
      <Field label="Its first prompt">
        <textarea name="text" rows={3} defaultValue="Go on with the task from where it stands." required />
      </Field>
    </FormDialog>
  );
}
