import type { RunView, StepView } from "../api/types";
import { now } from "../state/clock";
import { duration } from "../text/figures";

export const labelOf = ({ name, item }: StepView): string => (typeof item === "string" ? `${name}[${item}]` : name);

/** Of each step that it needs, it waits for its own item if that step has it, and otherwise for all. */
export function awaitedBy(step: StepView, all: StepView[]): string[] {
  const hasOwnItem = (name: string) =>
    typeof step.item === "string" && all.some((other) => other.name === name && other.item === step.item);
  return step.needs.map((name) => (hasOwnItem(name) ? `${name}[${step.item}]` : name));
}

export const took = (run: RunView): string => duration((run.ended_at ?? now()) - run.started_at);
