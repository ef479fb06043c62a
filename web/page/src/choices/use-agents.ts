import type { AgentView } from "../api/types";
import { type Query, useQuery } from "../api/use-query";
import { finishedSetups } from "../machines/setup";
import { machines } from "../state/mirror";

/** A machine's agents. They are not known while its link is down, and are asked for again on each new link. */
export function useAgents(
  machine: string,
  { only, everyMs }: { only?: string; everyMs?: number } = {},
): Query<AgentView[]> {
  const view = machines.value.get(machine);
  const renewWith = [view?.sidecar?.pid, finishedSetups.value];
  return useQuery("agents", view?.link === "up" ? { machine, only } : undefined, { everyMs, renewWith });
}
