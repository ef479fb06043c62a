import { useEffect } from "preact/hooks";
import { useAgents } from "../choices/use-agents";
import { Composer } from "../composer/Composer";
import { LinkTrouble } from "../machines/LinkTrouble";
import { Button } from "../parts/Button";
import { Field } from "../parts/Field";
import { Loaded } from "../parts/Loaded";
import { Page } from "../parts/Page";
import { Select } from "../parts/Select";
import { openDialog } from "../state/dialog";
import { machines, startDir, tasks } from "../state/mirror";
import { TaskCard } from "../tasks/TaskCard";
import { AdoptDialog } from "./AdoptDialog";
import { AgentFields } from "./AgentFields";
import { change, form, machineOfFolder, options, subjectOf } from "./form";
import { MoreOptions } from "./MoreOptions";
import { PlaceFields } from "./PlaceFields";
import { draft, useStart } from "./use-start";

export function NewSession() {
  if (!machines.value.has(form.peek().machine)) change({ machine: "local" });
  const { machine } = form.value;
  const agents = useAgents(machine, { everyMs: 15_000 });
  const installed = agents.value?.filter((agent) => agent.installed) ?? [];
  const isUp = machines.value.get(machine)?.link === "up";
  const agent = installed.find((it) => it.agent === form.value.agent) ?? installed[0];
  const { start, isStarting } = useStart();
  useEffect(() => {
    if (!form.value.dir && machineOfFolder(form.value) === "local") change({ dir: startDir.value });
  }, [machineOfFolder(form.value)]);
  const adopt = agent?.capabilities.can_adopt && (
    <Button onPress={() => openDialog(<AdoptDialog subject={subjectOf(form.value, options.value, agent.agent)} />)}>
      Adopt a conversation…
    </Button>
  );
  return (
    <Page title="New session" actions={adopt}>
      <div class="stack form">
        <Field label="Machine">
          <Select
            name="machine"
            options={[...machines.value.keys()]}
            value={machine}
            onChange={(name) => change({ machine: name })}
          />
        </Field>
        <LinkTrouble name={machine} />
        {isUp && <Loaded query={agents}>{() => agent && <AgentFields agent={agent} installed={installed} />}</Loaded>}
        <PlaceFields />
        {agent && <MoreOptions agent={agent} />}
        <Composer
          draft={draft}
          label={isStarting ? "Starting…" : "Start"}
          isDisabled={!agent || !isUp || isStarting}
          takesFiles={agent?.capabilities.structured !== false && !options.value.isInTerminal}
          acceptsImages={agent?.capabilities.accepts_images !== false}
          submit={() => agent && isUp && start(agent)}
        >
          <span class="gap" />
        </Composer>
        {tasks.value
          .filter(({ command }) => command === "run")
          .map((task) => (
            <TaskCard key={task.id} task={task} scrollsIntoView />
          ))}
      </div>
    </Page>
  );
}
