import { useState } from "preact/hooks";
import type { AgentView } from "../api/types";
import { useQuery } from "../api/use-query";
import { Field } from "../parts/Field";
import { OpenChoice } from "./OpenChoice";

export type ChoiceName = "mode" | "model" | "effort";

interface Props {
  agent: AgentView;
  chosen: { mode: string; model?: string | null; effort?: string | null };
  choose(name: ChoiceName, value: string): unknown;
}

/** The mode, the model and the effort. What an agent's flags rule out is left out. */
export function Choices({ agent, chosen, choose }: Props) {
  // Listing the models starts the agent, so that waits until someone wants them.
  const [wantsModels, setWantsModels] = useState(false);
  const subject = { agent: agent.agent, machine: agent.machine };
  const models = useQuery("models", wantsModels && agent.capabilities.lists_models ? subject : undefined).value ?? [];
  const listed = agent.mode_help ?? [];
  const modes = listed.some(({ names }) => names.includes(chosen.mode))
    ? listed
    : [...listed, { names: [chosen.mode], description: "" }];
  const onMode = ({ currentTarget }: { currentTarget: HTMLSelectElement }) => {
    const wanted = currentTarget.value;
    currentTarget.value = chosen.mode;
    choose("mode", wanted);
  };
  const open = (name: "model" | "effort", label: string, suggestions: string[]) => (
    <OpenChoice
      name={name}
      label={label}
      value={chosen[name] ?? ""}
      suggestions={suggestions}
      onFocus={() => setWantsModels(true)}
      choose={(value) => choose(name, value)}
    />
  );
  return (
    <>
      <Field label="Mode">
        <select name="mode" value={chosen.mode} onChange={onMode}>
          {modes.map(({ names, description }) => (
            <option key={names[0]} title={description}>
              {names.includes(chosen.mode) ? chosen.mode : names[0]}
            </option>
          ))}
        </select>
      </Field>
      {open(
        "model",
        "Model",
        models.map((model) => model.id ?? ""),
      )}
      {agent.capabilities.takes_effort &&
        open(
          "effort",
          "Effort",
          models.flatMap((model) => model.efforts ?? []),
        )}
    </>
  );
}
