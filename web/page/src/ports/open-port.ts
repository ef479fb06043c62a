import type { SessionView } from "../api/types";
import { isPublic } from "../device/credential";
import { showFailure } from "../state/toasts";
import { isTask, runTask, tasksOfSession, whenReady } from "../tasks/tasks";

/** Opens a server of the session's machine in a new tab. A box's port is forwarded first. */
export async function openPort(
  session: SessionView,
  port: number,
  address = `http://localhost:${port}/`,
): Promise<void> {
  if (isPublic)
    return showFailure({ code: "unsupported", message: "A session's ports can't be reached from a paired device." });
  const target = new URL(address);
  if (session.machine !== "local") {
    const running = tasksOfSession(session.id).find(
      (task) => isTask(task, "forward") && task.input.port === port && !task.has_ended,
    );
    const id = running?.id ?? (await runTask("forward", { session: session.id, port }));
    const served = id && (await whenReady(id)).address;
    if (!served) return;
    target.host = served;
  }
  open(target, "_blank", "noopener,noreferrer");
}
