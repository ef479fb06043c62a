// Commands that take long. `drover web` carries them out, so they outlast a reload.

import { effect } from "@preact/signals";
import { ulid } from "ulid";
import { failureOf, post } from "../api/call";
import { textOf } from "../api/json";
import type { Command, Input, Output, Task, TaskRequest } from "../api/types";
import { tasks } from "../state/mirror";
import { showFailure } from "../state/toasts";

/** What each is called while it runs. */
export const TASK_NAMES = {
  run: "Starting",
  sync: "Syncing",
  land: "Landing",
  publish: "Publishing",
  move: "Moving",
  rescue: "Rescuing",
  archive: "Archiving",
  remove: "Removing",
  forward: "Forwarding",
  add_machine: "Adding",
  connect_machine: "Connecting",
} satisfies Partial<Record<Command, string>>;

export type TaskCommand = keyof typeof TASK_NAMES;
export type TaskOf<C extends TaskCommand> = Task & { input: Input<C>; output?: Output<C> | null };

export const isTask = <C extends TaskCommand>(task: Task, command: C): task is TaskOf<C> => task.command === command;

export const nameOf = (task: Task): string => TASK_NAMES[task.command as TaskCommand];

export const tasksOfSession = (id: string): Task[] => tasks.value.filter((task) => textOf(task.input.session) === id);

export async function takeStep(request: TaskRequest): Promise<void> {
  await post("page/task", request).catch((thrown) => showFailure(failureOf(thrown)));
}

export const dismissTask = (task: Task): Promise<void> => takeStep({ task: task.id, step: "dismiss" });

/** Gives the task's id. It takes the place of the outcomes of earlier ones like it. Rejects with a `Failure`. */
export async function startTask<C extends TaskCommand>(command: C, input: Input<C>, id = ulid()): Promise<string> {
  const subject = (fields: Record<string, unknown>) =>
    JSON.stringify([fields.session, fields.port, command !== "run" && fields.name]);
  // Only its card tells what a rescue has lost.
  const isReplaced = (task: Task) => (task.error ? task.command === command : task.command !== "rescue");
  const earlier = tasks.value.filter(
    (task) => task.has_ended && isReplaced(task) && subject(task.input) === subject({ ...input }),
  );
  await post(`page/tasks/${command}`, input, id);
  earlier.filter((task) => task.id !== id).forEach(dismissTask);
  return id;
}

/** For a button. A failure to start is shown. */
export function runTask<C extends TaskCommand>(command: C, input: Input<C>): Promise<string | void> {
  return startTask(command, input).catch((thrown) => showFailure(failureOf(thrown)));
}

/** Resolves when the task has ended, or listens on a port. */
export function whenReady(id: string): Promise<Task> {
  return new Promise((resolve) => {
    effect(function watch() {
      const task = tasks.value.find((listed) => listed.id === id);
      if (!task?.has_ended && !task?.address) return;
      this.dispose();
      resolve(task);
    });
  });
}
