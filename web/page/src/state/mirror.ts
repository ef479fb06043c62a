// The page's copy of the host's state. Only the host's deltas change it.

import { batch, type Signal, signal } from "@preact/signals";
import { NO_REPLY } from "../api/call";
import { listen } from "../api/socket";
import type { Failure, HostNote, MachineView, RunView, SessionView, StateNote, Task } from "../api/types";
import { device } from "../device/credential";
import { connectionCount, hasHostAnswered, lostHost, noteClosed, noteMessage } from "./connection";
import { dismissFailures, showFailure } from "./toasts";

type Table<T> = Signal<ReadonlyMap<string, T>>;

export const sessions: Table<SessionView> = signal(new Map());
export const machines: Table<MachineView> = signal(new Map());
export const runs: Table<RunView> = signal(new Map());
/** What the user must be told, such as of a lost database. */
export const warnings = signal<Failure[]>([]);
export const tasks = signal<Task[]>([]);
/** Where `drover web` was started. */
export const startDir = signal("");
let isNewConnection = false;

function put<T>(table: Table<T>, key: string, value: T | undefined): void {
  const changed = new Map(table.value);
  if (value) changed.set(key, value);
  else changed.delete(key);
  table.value = changed;
}

function takeFromHost(note: HostNote): void {
  if (note.type === "snapshot") {
    sessions.value = new Map(note.sessions.map((session) => [session.id, session]));
    machines.value = new Map(note.machines.map((machine) => [machine.name, machine]));
    runs.value = new Map(note.workflows?.map((run) => [run.id, run]));
    warnings.value = note.warnings ?? [];
    lostHost.value = undefined;
    connectionCount.value++;
    dismissFailures(NO_REPLY);
  }
  if (note.type !== "delta") return;
  if (note.change === "session") put(sessions, note.session.id, note.session);
  if (note.change === "session_removed") put(sessions, note.session_id, undefined);
  if (note.change === "machine") put(machines, note.machine.name, note.machine);
  if (note.change === "machine_removed") put(machines, note.name, undefined);
  if (note.change === "workflow") put(runs, note.run.id, note.run);
  if (note.change === "warnings") warnings.value = note.warnings;
  if (note.change === "device_paired")
    showFailure({
      code: "needs_you",
      message: `The device ${note.name} has paired.`,
      hint: "If that was not you, remove it from your laptop.",
    });
  if (note.change === "workflow_removed") put(runs, note.run_id, undefined);
}

/** A `drover web` that has restarted knows nothing of the tasks that the last one was running. */
function takeTasks(listed: Task[]): void {
  const isLost = (task: Task) => isNewConnection && !task.has_ended && !listed.some(({ id }) => id === task.id);
  for (const { command, input } of tasks.value.filter(isLost)) {
    const subject = sessions.value.get(String(input.session))?.name ?? input.name ?? "a session";
    showFailure({
      code: "interrupted",
      message: `The ${command.replace("_", " ")} of ${subject} has ended while this page was away.`,
      hint: "A restart of drover cancels it, unless it was nearly done. The session shows which.",
    });
  }
  tasks.value = listed;
  isNewConnection = false;
}

function take(note: StateNote): void {
  noteMessage();
  if (note.type === "host") takeFromHost(note.note);
  if (note.type === "host_lost") lostHost.value = note;
  if (note.type === "pulse") hasHostAnswered.value = note.has_host_answered;
  if (note.type === "tasks") takeTasks(note.tasks);
  if (note.type === "hello") {
    startDir.value = note.dir ?? "";
    device.value = note.device ?? undefined;
    isNewConnection = true;
  }
}

export function followHost(): void {
  listen<StateNote>({ path: () => "state", take: (note) => batch(() => take(note)), onClose: noteClosed });
}
