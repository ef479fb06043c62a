import { useEffect } from "preact/hooks";
import type { SessionView, Task } from "../api/types";
import { sendText } from "../composer/sending";
import { Button } from "../parts/Button";
import { openDialog } from "../state/dialog";
import { go, sessionHref } from "../state/route";
import { TaskCard } from "../tasks/TaskCard";
import { dismissTask } from "../tasks/tasks";
import { DeliverDialog } from "./dialogs/DeliverDialog";
import { RemoveDialog } from "./dialogs/RemoveDialog";
import { conflictsOf } from "./standing";

/** The buttons that help with a task's failure, by their labels. */
function remediesFor(session: SessionView, task: Task): Record<string, () => unknown> {
  const { code, message } = task.error ?? {};
  const instead = (action: () => unknown) => () => Promise.all([action(), dismissTask(task)]);
  if (code === "outdated") return { "Review the changes": instead(() => go(sessionHref(session.id, "changes"))) };
  if (code === "check_failed") {
    return {
      "Hand it to the agent": instead(() =>
        sendText(session.id, `The project's checks failed. Fix the cause.\n\n${message}`),
      ),
      "Land without checks…": () => openDialog(<DeliverDialog session={session} command="land" skipsChecks />),
    };
  }
  if (code === "in_use" && (task.command === "remove" || task.command === "archive")) {
    const { command } = task;
    return {
      [`${command === "remove" ? "Remove" : "Archive"} anyway…`]: () =>
        openDialog(<RemoveDialog session={session} command={command} refusal={message} />),
    };
  }
  return {};
}

export function SessionTask({ session, task }: { session: SessionView; task: Task }) {
  // The lane's own card tells of it, for as long as it lasts.
  const isToldElsewhere = task.error?.code === "conflict" && conflictsOf(session).length > 0;
  useEffect(() => {
    if (isToldElsewhere) void dismissTask(task);
  }, [isToldElsewhere]);
  if (isToldElsewhere) return null;
  return (
    <TaskCard task={task} scrollsIntoView={Boolean(task.question)}>
      {Object.entries(remediesFor(session, task)).map(([label, run]) => (
        <Button key={label} onPress={run}>
          {label}
        </Button>
      ))}
    </TaskCard>
  );
}
