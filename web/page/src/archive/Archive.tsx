import { act } from "../api/act";
import { useQuery } from "../api/use-query";
import { Button } from "../parts/Button";
import { Loaded } from "../parts/Loaded";
import { Page } from "../parts/Page";
import { Section } from "../parts/Section";
import { Table } from "../parts/Table";
import { now } from "../state/clock";
import { openDialog } from "../state/dialog";
import { machines, sessions } from "../state/mirror";
import { go, sessionHref } from "../state/route";
import { toast } from "../state/toasts";
import { ago, nameSome, timeLeft } from "../text/figures";
import { DiscardDialog } from "./DiscardDialog";

async function restore(removed: string): Promise<void> {
  const restored = await act("restore", { removed });
  if (!restored) return;
  if (restored.left_out.length > 0) toast(`There was no room to keep ${nameSome(restored.left_out, 10)}.`);
  if (restored.session) go(sessionHref(restored.session.id));
  else toast(`Its files are in ${restored.dir} on ${restored.machine}.`);
}

/** The archived sessions, and the lanes that can still be restored. */
export function Archive() {
  const archived = [...sessions.value.values()]
    .filter((session) => session.archived)
    .toSorted((one, other) => other.updated_at - one.updated_at);
  const away = [...machines.value.values()].filter(({ link }) => link === "down").map(({ name }) => name);
  const lanes = useQuery(
    "removed_lanes",
    {},
    { everyMs: 10_000, renewWith: [sessions.value.size, archived.length, away] },
  );
  const sessionRows = archived.map(({ id, name, title, machine, updated_at: at }) => ({
    key: id,
    cells: [
      <a href={sessionHref(id)}>{name}</a>,
      title,
      machine,
      ago(now() - at),
      <Button onPress={() => restore(name)}>Restore</Button>,
    ],
  }));
  return (
    <Page title="Archive">
      <div class="stack">
        <Section title="Archived sessions">
          {archived.length > 0 ? (
            <Table
              label="Archived sessions"
              heads={["Session", "Task", "Machine", "Archived", ""]}
              rows={sessionRows}
            />
          ) : (
            <p class="quiet">There are none.</p>
          )}
        </Section>
        <Section title="Lanes that can be restored">
          {away.length > 0 && <p class="warning">Not listed, since the link is down: {away.join(", ")}</p>}
          <Loaded query={lanes}>
            {(all) =>
              all.length === 0 ? (
                <p class="quiet">There are none.</p>
              ) : (
                <Table
                  label="Lanes"
                  heads={["Session", "Branch", "Machine", "Kept for", ""]}
                  rows={all.map((lane) => ({
                    key: `${lane.machine} ${lane.id}`,
                    cells: [
                      <strong>{lane.name}</strong>,
                      <code>{lane.branch}</code>,
                      lane.moved_to ? `${lane.machine}, before its move` : lane.machine,
                      timeLeft((lane.expires_at ?? 0) - now()),
                      <span class="row">
                        {!archived.some(({ id }) => id === lane.session_id) && (
                          <Button onPress={() => restore(lane.id ?? "").then(lanes.refresh)}>Restore</Button>
                        )}
                        <Button onPress={() => openDialog(<DiscardDialog lane={lane} onDone={lanes.refresh} />)}>
                          Discard…
                        </Button>
                      </span>,
                    ],
                  }))}
                />
              )
            }
          </Loaded>
        </Section>
      </div>
    </Page>
  );
}
