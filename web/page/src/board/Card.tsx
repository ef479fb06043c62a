import { fieldsOf } from "../api/json";
import type { SessionView } from "../api/types";
import { questionsOf } from "../asks/decisions";
import { LivePill } from "../parts/LivePill";
import { Pill } from "../parts/Pill";
import { Facts } from "../session/Facts";
import { LaptopWait } from "../session/LaptopWait";
import { Overlaps } from "../session/Overlaps";
import { conflictsOf, hasTurn, isQueueHeld, stateOf } from "../session/standing";
import { now } from "../state/clock";
import { isCurrent } from "../state/connection";
import { sessions } from "../state/mirror";
import { sessionHref } from "../state/route";
import { nameOf, tasksOfSession } from "../tasks/tasks";
import { age, nameSome } from "../text/figures";
import { subjectOf } from "../tools/subject";
import { Children, type Family } from "./Children";

export function Card({ session, family }: { session: SessionView; family: Family }) {
  const { id, title, trouble } = session;
  const [ask] = session.asks;
  const asked = ask && (questionsOf(ask)[0]?.text ?? `${ask.tool_name} ${subjectOf(fieldsOf(ask.input), session.dir)}`);
  const parent = sessions.value.get(session.parent ?? "");
  const conflicts = conflictsOf(session);
  const tasks = tasksOfSession(id).filter((task) => task.command !== "forward" && (!task.has_ended || task.error));
  const isCutOff = session.link === "down";
  return (
    <article class="card">
      <header>
        <a class="name" href={sessionHref(id)}>
          {session.name}
        </a>
        <time>{age(now() - session.updated_at)}</time>
      </header>
      {title && <p class="clamped">{title}</p>}
      {asked ? <p class="line is-needs_you">{asked}</p> : session.status && <p class="line quiet">{session.status}</p>}
      <Facts session={session} />
      {hasTurn(session) && (isCutOff || !isCurrent.value) && <LivePill state={session.state} isCutOff={isCutOff} />}
      {isQueueHeld(session) ? (
        <Pill state="paused">its queue is held</Pill>
      ) : (
        session.state === "paused" && <Pill state="paused" />
      )}
      {stateOf(session) === "failed" && <Pill state="failed">its last turn failed</Pill>}
      {tasks.map((task) => (
        <Pill key={task.id} state={task.error ? "failed" : task.question ? "needs_you" : "working"}>
          {`${nameOf(task)}${task.error ? " failed" : task.question ? " waits for you" : "…"}`}
        </Pill>
      ))}
      <LaptopWait session={session} />
      {parent && <p class="quiet">For {parent.name}</p>}
      {conflicts.length > 0 && <p class="trouble">Conflict in {nameSome(conflicts, 3)}</p>}
      <Overlaps session={session} />
      {trouble && <p class="trouble clamped">{trouble.message}</p>}
      <Children parent={id} family={family} />
    </article>
  );
}
