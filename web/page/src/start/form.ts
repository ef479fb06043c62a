// The choices for a new session. The last ones are the next one's start.

import type { Run, SessionView, Subject } from "../api/types";
import { stored } from "../state/stored";

const INITIAL = {
  machine: "local",
  agent: "",
  mode: "ask",
  model: "",
  effort: "",
  name: "",
  dir: "",
  base: "",
  hasLane: false,
  /** For a lane on a box: `dir` is a checkout on the host's machine. */
  isSent: true,
  isSandboxed: false,
  isBackedUp: false,
};

export type Form = typeof INITIAL;

export const form = stored("new session", INITIAL);

export function change(changes: Partial<Form>): void {
  const forAnotherAgent = changes.agent || changes.machine ? { mode: "ask", model: "", effort: "" } : {};
  const changed = { ...form.value, ...forAnotherAgent, ...changes };
  // A folder's path means nothing on another machine.
  form.value = machineOfFolder(changed) === machineOfFolder(form.value) ? changed : { ...changed, dir: "" };
}

export const sendsCheckout = ({ hasLane, isSent, machine }: Form): boolean => hasLane && isSent && machine !== "local";

export const machineOfFolder = (chosen: Form): string => (sendsCheckout(chosen) ? "local" : chosen.machine);

/** The folders on a machine that sessions work in, or that their lanes come from. */
export function foldersOn(machine: string, sessions: SessionView[]): string[] {
  const places = sessions.toReversed().map((session) => session.lane?.home ?? session.landed?.home ?? session);
  return places.filter((place) => place.machine === machine).map(({ dir }) => dir);
}

const given = (text: string) => text.trim() || undefined;

export function subjectOf(chosen: Form, agent: string): Subject {
  return {
    agent,
    machine: chosen.machine,
    mode: chosen.mode,
    model: given(chosen.model),
    effort: given(chosen.effort),
    dir: sendsCheckout(chosen) ? undefined : given(chosen.dir),
  };
}

export function commandOf(chosen: Form, agent: string): Run {
  const lane = {
    base: given(chosen.base),
    send_from: sendsCheckout(chosen) ? (given(chosen.dir) ?? "~") : undefined,
    interactive: true,
  };
  return {
    ...subjectOf(chosen, agent),
    name: given(chosen.name),
    lane: chosen.hasLane ? lane : undefined,
    sandbox: chosen.isSandboxed ? {} : undefined,
    backup: chosen.isBackedUp,
  };
}
