import { failureOf } from "../api/call";
import { mayAct } from "../device/credential";
import { Button } from "../parts/Button";
import { Trouble } from "../parts/Trouble";
import { startAndFollow } from "../session/follow-task";
import { machines, tasks } from "../state/mirror";
import { showFailure } from "../state/toasts";
import { TaskCard } from "../tasks/TaskCard";

/** Why a machine's link is down, and the way to bring it up. It is empty while the link is up. */
export function LinkTrouble({ name }: { name: string }) {
  const machine = machines.value.get(name);
  if (!machine || machine.link === "up") return null;
  const task = tasks.value.find(
    ({ command, input, has_ended: hasEnded }) => command === "connect_machine" && input.name === name && !hasEnded,
  );
  if (task) return <TaskCard task={task} />;
  const connect = () =>
    startAndFollow("connect_machine", { name, interactive: true }).catch((thrown) => showFailure(failureOf(thrown)));
  const message =
    machine.allocation && machine.allocation.state !== "running"
      ? `${name} is ${machine.allocation.state}. It is created when a session needs it.`
      : `The link to ${name} is down. That alone stops no agent.\n${machine.error?.message ?? ""}`;
  return (
    <Trouble failure={{ message, hint: machine.error?.hint }}>
      <Button onPress={connect} disabled={!mayAct.value}>
        {machine.status === "needs_sign_in" ? "Sign in" : "Connect"}
      </Button>
    </Trouble>
  );
}
