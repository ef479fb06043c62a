import type { Input, Task } from "../api/types";
import { sessions } from "../state/mirror";
import { dismissAllButFailures, toast } from "../state/toasts";
import { outcomeOf } from "../tasks/outcome";
import { dismissTask, startTask, type TaskCommand, whenReady } from "../tasks/tasks";

/** Resolves once the task has begun. A plain success becomes a toast, and any other outcome stays as a card. */
export async function startAndFollow<C extends TaskCommand>(
  command: C,
  input: Input<C>,
  onSuccess?: (task: Task) => void,
): Promise<void> {
  // The toast may be read in another session.
  const name = "session" in input && sessions.value.get(input.session)?.name;
  // An earlier success would be taken for that of this task.
  dismissAllButFailures();
  const id = await startTask(command, input);
  void whenReady(id).then((task) => {
    if (task.error) return;
    onSuccess?.(task);
    if (task.notices.length > 0) return;
    toast(name ? `${name}: ${outcomeOf(task)}` : outcomeOf(task));
    void dismissTask(task);
  });
}
