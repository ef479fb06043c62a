import type { SessionView } from "../api/types";
import { Button } from "../parts/Button";
import { WebLink } from "../parts/WebLink";
import { dismissTask, isTask, tasksOfSession } from "../tasks/tasks";
import { openPort } from "./open-port";

const MOST_OFFERED = 3;

/** The ports that are forwarded, and the latest that the transcript has `named`. */
export function Ports({ session, named }: { session: SessionView; named: number[] }) {
  const forwards = tasksOfSession(session.id).filter((task) => isTask(task, "forward") && !task.has_ended);
  const offered = named.slice(-MOST_OFFERED).filter((port) => !forwards.some((task) => task.input.port === port));
  if (forwards.length + offered.length === 0) return null;
  return (
    <div class="row">
      {offered.map((port) => (
        <Button key={port} onPress={() => openPort(session, port)}>
          Open port {port}
        </Button>
      ))}
      {forwards.map((task) => (
        <span key={task.id} class="row quiet">
          {task.address && (
            <WebLink address={`http://${task.address}/`}>{`Port ${task.input.port} is at ${task.address}`}</WebLink>
          )}
          {task.step}
          <Button onPress={() => dismissTask(task)}>Stop forwarding</Button>
        </span>
      ))}
    </div>
  );
}
