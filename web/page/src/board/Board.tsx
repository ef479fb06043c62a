import { signal } from "@preact/signals";
import type { SessionView } from "../api/types";
import { mayAct } from "../device/credential";
import { PushOffer } from "../device/PushOffer";
import { Empty } from "../parts/Empty";
import { Page } from "../parts/Page";
import { hasTurn, needsUser, stateOf } from "../session/standing";
import { sessions } from "../state/mirror";
import { go } from "../state/route";
import { plural } from "../text/figures";
import { Column } from "./Column";

/** It stays while the user looks at a session. */
const filter = signal("");

const COLUMNS = [
  ["needs_you", "Needs you"],
  ["working", "Working"],
  ["idle", "Idle"],
  ["done", "Stopped"],
] as const;

function columnOf(session: SessionView): string {
  if (needsUser(session)) return "needs_you";
  return hasTurn(session) ? "working" : session.state === "done" ? "done" : "idle";
}

function fits(session: SessionView, words: string[]): boolean {
  const { name, title, status, agent, machine, lane, dir } = session;
  const text = [name, title, status, agent, machine, lane?.home?.dir ?? dir, lane?.branch, stateOf(session)]
    .join(" ")
    .toLowerCase();
  return words.every((word) => text.includes(word));
}

/** Every session, by state and then by activity. A child is shown inside its parent's card, unless it needs the user. */
export function Board() {
  const all = [...sessions.value.values()].filter(({ archived }) => !archived);
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const fitting = all.filter((session) => fits(session, words));
  const hasCard = (session: SessionView) =>
    words.length > 0 || needsUser(session) || sessions.value.get(session.parent ?? "")?.archived !== false;
  const columns = Map.groupBy(
    fitting.filter(hasCard).toSorted((one, other) => other.updated_at - one.updated_at),
    columnOf,
  );
  const family = Map.groupBy(all, (session) => session.parent);
  const search = `#/search?text=${encodeURIComponent(filter.value)}`;
  const actions = (
    <>
      <a class="button" href="#/archive">
        Archive
      </a>
      {mayAct.value && (
        <a class="button primary" href="#/sessions/new">
          New session
        </a>
      )}
    </>
  );
  return (
    <Page title="Sessions" actions={actions}>
      <PushOffer />
      <div class="row">
        <input
          class="filter"
          type="search"
          aria-label="Filter"
          placeholder="Filter by task, name or machine"
          value={filter.value}
          onInput={({ currentTarget }) => (filter.value = currentTarget.value)}
          onKeyDown={({ key }) => key === "Enter" && fitting.length === 0 && go(search)}
        />
        <a class="button" href={search}>
          Search transcripts
        </a>
        {fitting.length < all.length && (
          <span class="quiet" role="status">
            {plural(all.length - fitting.length, "session")} hidden by the filter
          </span>
        )}
      </div>
      {all.length === 0 ? (
        <Empty headline="No sessions yet">Start one with New session.</Empty>
      ) : (
        <div class="board">
          {COLUMNS.map(([state, title]) => (
            <Column key={state} state={state} title={title} sessions={columns.get(state) ?? []} family={family} />
          ))}
        </div>
      )}
    </Page>
  );
}
