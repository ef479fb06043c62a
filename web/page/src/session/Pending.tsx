import { act } from "../api/act";
import type { SessionView } from "../api/types";
import { AskCard } from "../asks/AskCard";
import { asksOf } from "../asks/open-asks";
import { Unconfirmed } from "../composer/Unconfirmed";
import { LinkTrouble } from "../machines/LinkTrouble";
import { Button } from "../parts/Button";
import { Trouble } from "../parts/Trouble";
import { tasksOfSession } from "../tasks/tasks";
import { Backup } from "./Backup";
import { Conflict } from "./Conflict";
import { LaptopWait } from "./LaptopWait";
import { SessionRemedy } from "./SessionRemedy";
import { SessionTask } from "./SessionTask";

/** All that waits for the user or is under way. It shows whichever tab is open. */
export function Pending({ session }: { session: SessionView }) {
  const { id, trouble } = session;
  const tasks = tasksOfSession(id).filter((task) => task.command !== "forward" || task.has_ended);
  return (
    <div class="pending">
      <LinkTrouble name={session.machine} />
      {trouble && (
        <Trouble failure={trouble}>
          <SessionRemedy sessionId={id} code={trouble.code} />
        </Trouble>
      )}
      {session.archived && (
        <div class="task row">
          <span class="gap">It is archived, and takes no prompt.</span>
          <Button onPress={() => act("restore", { removed: session.name })}>Restore</Button>
        </div>
      )}
      {tasks.every((task) => task.has_ended) && (
        <>
          <Backup session={session} />
          <LaptopWait session={session} />
        </>
      )}
      <Conflict session={session} />
      {tasks.map((task) => (
        <SessionTask key={task.id} session={session} task={task} />
      ))}
      <Unconfirmed sessionId={id} />
      {asksOf(session).map((open) => (
        <AskCard key={open.key} open={open} />
      ))}
    </div>
  );
}
