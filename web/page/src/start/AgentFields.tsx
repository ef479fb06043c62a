import type { AgentView } from "../api/types";
import { Choices } from "../choices/Choices";
import { SetupButton } from "../machines/SetupButton";
import { Field } from "../parts/Field";
import { Select } from "../parts/Select";
import { change, form } from "./form";
import { ProfileButtons } from "./ProfileButtons";

export function AgentFields({ agent, installed }: { agent: AgentView; installed: AgentView[] }) {
  return (
    <>
      <ProfileButtons installed={installed} />
      <div class="row">
        <Field label="Agent">
          <Select
            name="agent"
            options={installed.map((it) => it.agent)}
            value={agent.agent}
            onChange={(name) => change({ agent: name })}
          />
        </Field>
        <Choices
          key={`${agent.machine} ${agent.agent}`}
          agent={agent}
          chosen={form.value}
          choose={(name, value) => change({ [name]: value })}
        />
      </div>
      <p class="quiet">{agent.mode_help?.find(({ names }) => names.includes(form.value.mode))?.description}</p>
      {agent.signed_in === false && (
        <p class="row warning">
          {agent.agent} shows no sign-in on {agent.machine}.
          <SetupButton task="login" agent={agent.agent} machine={agent.machine} />
        </p>
      )}
    </>
  );
}
