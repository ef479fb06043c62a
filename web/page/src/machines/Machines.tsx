import { mayAct } from "../device/credential";
import { Button } from "../parts/Button";
import { Page } from "../parts/Page";
import { openDialog } from "../state/dialog";
import { machines, tasks } from "../state/mirror";
import { TaskCard } from "../tasks/TaskCard";
import { isTask } from "../tasks/tasks";
import { AddMachineDialog } from "./AddMachineDialog";
import { MachineCard } from "./MachineCard";

/** Each machine with its agents, and what each agent can do. */
export function Machines() {
  const additions = tasks.value.filter((task) => isTask(task, "add_machine"));
  const isBeingAdded = (name: string) => additions.some((task) => task.input.name === name && !task.has_ended);
  return (
    <Page
      title="Machines"
      actions={
        <Button class="primary" disabled={!mayAct.value} onPress={() => openDialog(<AddMachineDialog />)}>
          Add a machine
        </Button>
      }
    >
      <div class="stack">
        {additions.map((task) => (
          <TaskCard key={task.id} task={task}>
            {task.error && (
              <Button onPress={() => openDialog(<AddMachineDialog failed={task} />)}>Change it and try again…</Button>
            )}
          </TaskCard>
        ))}
        {[...machines.value.values()].map(
          (machine) => !isBeingAdded(machine.name) && <MachineCard key={machine.name} machine={machine} />,
        )}
      </div>
    </Page>
  );
}
