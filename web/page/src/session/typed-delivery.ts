// What was typed for a landing or a pull request. It is kept until that has succeeded, so that another try has it.

import { effect } from "@preact/signals";
import { tasks } from "../state/mirror";
import { stored } from "../state/stored";
import { isTask } from "../tasks/tasks";

export const typedDeliveryOf = (sessionId: string) => ({
  typed: stored(`message ${sessionId}`, ""),
  checkout: stored(`checkout ${sessionId}`, ""),
});

const succeeded = new Set<string>();

// The page may have been reloaded since it began the task.
effect(() => {
  for (const task of tasks.value) {
    if (!(isTask(task, "land") || isTask(task, "publish")) || !task.output || succeeded.has(task.id)) continue;
    succeeded.add(task.id);
    const { typed, checkout } = typedDeliveryOf(task.input.session);
    typed.value = checkout.value = "";
  }
});
