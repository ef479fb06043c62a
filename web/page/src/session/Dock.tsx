import { TakeBack } from "../access/TakeBack";
import type { AgentView, SessionView } from "../api/types";
import { Fold } from "../parts/Fold";
import { Ports } from "../ports/Ports";
import { plural } from "../text/figures";
import { isDone, TodoList } from "../tools/TodoList";
import type { EventWindow } from "../transcript/event-window";
import type { SessionAction } from "./actions";
import { Queue } from "./Queue";
import { SessionComposer } from "./SessionComposer";

interface Props {
  session: SessionView;
  /** Not known while the machine's link is down. */
  agent?: AgentView;
  events: EventWindow;
  actions: SessionAction[];
}

/** The prompt's box, and the lists above it. */
export function Dock({ session, agent, events, actions }: Props) {
  void events.version.value;
  const { todos, ports, flags } = events.fold;
  const { always = [] } = session;
  const done = todos.filter(isDone).length;
  return (
    <div class="dock">
      <div class="dock-lists">
        <Ports session={session} named={[...ports]} />
        {done < todos.length && events.isFollowing && (
          <Fold
            summary={
              <>
                <strong>To do</strong>
                {`${done} of ${todos.length} done`}
              </>
            }
          >
            <TodoList todos={todos} />
          </Fold>
        )}
        {always.length > 0 && (
          <Fold
            summary={
              <>
                <strong>Always allowed</strong>
                {plural(always.length, "answer")}
              </>
            }
          >
            <ul class="entries">
              {always.map((approval) => (
                <li key={approval.ask_id}>
                  <span class="gap">{approval.covers}</span>
                  <TakeBack session={session} approval={approval} />
                </li>
              ))}
            </ul>
          </Fold>
        )}
        <Queue session={session} />
      </div>
      <SessionComposer session={session} agent={agent} flags={flags ?? agent?.capabilities ?? {}} actions={actions} />
    </div>
  );
}
