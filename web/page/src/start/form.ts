// The choices for a new session. The last ones are the next one's start.

import type { Profile, Run, SessionView, Subject } from "../api/types";
import { stored } from "../state/stored";
import { given, launchOf, linesOf, NO_OPTIONS, type Options } from "./options";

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

export const options = stored("new session's options", NO_OPTIONS);

export function changeOptions(changes: Partial<Options>): void {
  options.value = { ...options.value, ...changes };
}

export function change(changes: Partial<Form>): void {
  const isAnotherAgent = changes.agent || changes.machine;
  if (isAnotherAgent) changeOptions({ account: "", onLimit: "", args: "", isInTerminal: false });
  const changed = { ...form.value, ...(isAnotherAgent && { mode: "ask", model: "", effort: "" }), ...changes };
  // A folder's path means nothing on another machine.
  form.value = machineOfFolder(changed) === machineOfFolder(form.value) ? changed : { ...changed, dir: "" };
}

export function fillIn({ agent, mode, model, effort, account, args = [], memory_mib: memory }: Profile): void {
  change({ agent, mode: mode ?? "ask", model: model ?? "", effort: effort ?? "" });
  changeOptions({ account: account ?? "", args: args.join("\n"), memory: memory ? `${memory}M` : "" });
}

export const sendsCheckout = ({ hasLane, isSent, machine }: Form): boolean => hasLane && isSent && machine !== "local";

export const machineOfFolder = (chosen: Form): string => (sendsCheckout(chosen) ? "local" : chosen.machine);

/** The folders on a machine that sessions work in, or that their lanes come from. */
export function foldersOn(machine: string, sessions: SessionView[]): string[] {
  const places = sessions.toReversed().map((session) => session.lane?.home ?? session.landed?.home ?? session);
  return places.filter((place) => place.machine === machine).map(({ dir }) => dir);
}

export function subjectOf(chosen: Form, { account }: Options, agent: string): Subject {
  return {
    agent,
    machine: chosen.machine,
    mode: chosen.mode,
    model: given(chosen.model),
    effort: given(chosen.effort),
    account: given(account),
    dir: sendsCheckout(chosen) ? undefined : given(chosen.dir),
  };
}

export function commandOf(chosen: Form, more: Options, agent: string): Run {
  const lane = {
    base: given(chosen.base),
    send_from: sendsCheckout(chosen) ? (given(chosen.dir) ?? "~") : undefined,
    interactive: true,
  };
  return {
    ...subjectOf(chosen, more, agent),
    ...launchOf(more),
    name: given(chosen.name),
    lane: chosen.hasLane ? lane : undefined,
    sandbox: chosen.isSandboxed ? { read: linesOf(more.sandboxRead), write: linesOf(more.sandboxWrite) } : undefined,
    backup: chosen.isBackedUp,
  };
}
