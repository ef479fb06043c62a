import { computed } from "@preact/signals";
import type { Ask, RunView, SessionView } from "../api/types";
import { runs, sessions } from "../state/mirror";
import { sessionHref } from "../state/route";

export interface OpenAsk {
  /** A box chooses its asks' ids, so the key names the asker too. */
  key: string;
  ask: Ask;
  asker: { name: string; href: string; dir: string };
}

const open = (ask: Ask, asker: OpenAsk["asker"]): OpenAsk => ({ key: `${asker.href} ${ask.ask_id}`, ask, asker });

export function asksOf({ id, name, machine, dir, asks }: SessionView): OpenAsk[] {
  return asks.map((ask) => open(ask, { name: `${name} on ${machine}`, href: sessionHref(id), dir }));
}

export function gatesOf({ id, name, steps }: RunView): OpenAsk[] {
  const asks = steps.filter((step) => step.kind === "gate").flatMap((step) => step.asks);
  return asks.map((ask) => open(ask, { name, href: `#/workflows/${id}`, dir: "" }));
}

/** The oldest first. */
export const openAsks = computed(() => {
  const asks = [...[...sessions.value.values()].flatMap(asksOf), ...[...runs.value.values()].flatMap(gatesOf)];
  return asks.toSorted((one, other) => one.ask.ask_id.localeCompare(other.ask.ask_id));
});
