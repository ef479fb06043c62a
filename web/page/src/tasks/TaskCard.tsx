import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Task } from "../api/types";
import { mayAct } from "../device/credential";
import { Button } from "../parts/Button";
import { LivePill } from "../parts/LivePill";
import { Pill } from "../parts/Pill";
import { Trouble } from "../parts/Trouble";
import { readNotice } from "../text/hints";
import { outcomeOf } from "./outcome";
import { RescueLosses } from "./RescueLosses";
import { TaskQuestion } from "./TaskQuestion";
import { dismissTask, isTask, nameOf, takeStep } from "./tasks";

/** Dropping its connection is what ends these. */
const ENDED_BY_LEAVING = new Set(["add_machine", "connect_machine"]);

interface Props {
  task: Task;
  /** For a card that may be scrolled out of sight. */
  scrollsIntoView?: boolean;
  /** The buttons that help with its failure. */
  children?: ComponentChildren;
}

export function TaskCard({ task, scrollsIntoView, children }: Props) {
  const card = useRef<HTMLElement>(null);
  useEffect(() => {
    if (scrollsIntoView) card.current?.scrollIntoView({ block: "nearest" });
  }, [task.question?.id, task.has_ended]);
  const { error, has_ended: hasEnded } = task;
  const ending = task.is_cancelled ? "was cancelled" : error?.code === "denied" ? "was declined" : "failed";
  const cancel = () => takeStep({ task: task.id, step: ENDED_BY_LEAVING.has(task.command) ? "dismiss" : "cancel" });
  return (
    <section ref={card} class="task stack" aria-label={nameOf(task)}>
      <header class="row">
        {!hasEnded && <LivePill state="working">{`${task.is_cancelled ? "Cancelling" : nameOf(task)}…`}</LivePill>}
        {error && <Pill state="failed">{`${nameOf(task)} ${ending}`}</Pill>}
        <span class="gap" role="status">
          {hasEnded ? !error && outcomeOf(task) : !task.question && <span class="quiet">{task.step}</span>}
        </span>
        {hasEnded ? (
          <Button key="close" onPress={() => dismissTask(task)}>
            Close
          </Button>
        ) : (
          <Button key="cancel" onPress={cancel} disabled={task.is_cancelled || !mayAct.value}>
            Cancel
          </Button>
        )}
      </header>
      {task.notices.map(readNotice).map(({ message, hint }, index) => (
        <p key={index} class="warning">
          {message} {hint && <small>{hint}</small>}
        </p>
      ))}
      {isTask(task, "rescue") && task.output && <RescueLosses rescued={task.output} />}
      {task.question && <TaskQuestion key={task.question.id} task={task.id} question={task.question} />}
      {error && !task.is_cancelled && <Trouble failure={error}>{children}</Trouble>}
    </section>
  );
}
