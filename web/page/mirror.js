// The page's copy of the host's state. Only the host's deltas change it.

import { listen, query } from "./api.js";
import { redraw } from "./dom.js";

export const mirror = {
  /** @type {Map<string, Session>} */ sessions: new Map(),
  /** @type {Map<string, Machine>} */ machines: new Map(),
  /** @type {Map<string, Run>} */ runs: new Map(),
  /** @type {Set<(change: Json) => void>} */ watchers: new Set(),
  /** @type {Failure[]} What the user must be told, such as of a lost database. */ warnings: [],
  rev: -1,
  isConnected: true,
};

/** @param {Json} note */
function take(note) {
  if (note.type === "snapshot") {
    mirror.sessions = new Map(note.sessions.map((/** @type {Session} */ session) => [session.id, session]));
    mirror.machines = new Map(note.machines.map((/** @type {Machine} */ machine) => [machine.name, machine]));
    mirror.runs = new Map((note.workflows ?? []).map((/** @type {Run} */ run) => [run.id, run]));
    mirror.warnings = note.warnings ?? [];
  } else if (note.rev !== mirror.rev + 1) {
    return stream.reopen();
  }
  if (note.change === "session") mirror.sessions.set(note.session.id, note.session);
  if (note.change === "session_removed") mirror.sessions.delete(note.session_id);
  if (note.change === "machine") mirror.machines.set(note.machine.name, note.machine);
  if (note.change === "machine_removed") mirror.machines.delete(note.name);
  if (note.change === "workflow") mirror.runs.set(note.run.id, note.run);
  if (note.change === "workflow_removed") mirror.runs.delete(note.run_id);
  mirror.rev = note.rev;
  mirror.watchers.forEach((watcher) => watcher(note));
  redraw();
}

const stream = listen(() => "api/events", take, {
  whileHidden: true,
  onStatus(isOpen) {
    mirror.isConnected = isOpen;
    redraw();
  },
});

/** @param {Session} session */
export function asksOf({ id, name, machine, dir, asks }) {
  return asks.map((ask) => ({ ask, asker: { name: `${name} on ${machine}`, href: `#/sessions/${id}`, dir } }));
}

/** @param {Run} run */
export function gatesOf({ id, name, steps }) {
  const asks = steps.filter((step) => !step.session_id).flatMap((step) => step.asks);
  return asks.map((ask) => ({ ask, asker: { name, href: `#/workflows/${id}`, dir: "" } }));
}

export function openAsks() {
  const asks = [...[...mirror.sessions.values()].flatMap(asksOf), ...[...mirror.runs.values()].flatMap(gatesOf)];
  return asks.toSorted((one, other) => one.ask.ask_id.localeCompare(other.ask.ask_id));
}

/** @type {Map<string, ReturnType<typeof query<Agent[]>>>} */
const agents = new Map();

/**
 * Asks a machine once, since it runs each agent to find out.
 * @param {string} machine
 * @param {string} [only]
 */
export function agentsOn(machine, only) {
  const key = `${machine} ${only} ${mirror.machines.get(machine)?.link}`;
  const found = agents.get(key) ?? query("agents", { machine, only });
  agents.set(key, found);
  return found;
}
