import { useEffect, useMemo, useState } from "preact/hooks";
import { call, failureOf } from "../../api/call";
import type { Failure, SessionView } from "../../api/types";
import { Button } from "../../parts/Button";
import { CloseRow } from "../../parts/CloseRow";
import { Dialog } from "../../parts/Dialog";
import { Trouble } from "../../parts/Trouble";
import { inert } from "../../text/inert";
import { EventWindow } from "../../transcript/event-window";

/** The lines to and from a session's agent. */
export function WireDialog({ session: { id, name } }: { session: SessionView }) {
  const events = useMemo(() => new EventWindow(id), [id]);
  useEffect(() => {
    events.open();
    return () => events.close();
  }, [events]);
  void events.version.value;
  const lines = events.all.flatMap((event) => (event.type === "system" && event.subtype === "wire" ? event : []));

  const [outcome, setOutcome] = useState<{ isKept?: boolean; failure?: Failure }>({});
  const keep = (isKept: boolean) =>
    call("set", { session: id, dump_wire: isKept }).then(
      () => setOutcome({ isKept }),
      (thrown) => setOutcome({ failure: failureOf(thrown) }),
    );
  return (
    <Dialog title={`The wire of ${name}`} class="is-wide">
      <p class="quiet">Lines to the agent have &gt;, and lines from it &lt;. Secrets are masked.</p>
      {events.firstSeq > 1 && <Button onPress={events.loadEarlier}>Look further back</Button>}
      <div class="output wire" tabIndex={0} role="group" aria-label="Lines">
        <div>
          {lines.map(({ seq, to_agent: isToAgent, line }) => (
            <code
              key={seq}
              class={isToAgent ? "is-sent" : undefined}
            >{`${isToAgent ? ">" : "<"} ${inert(JSON.stringify(line))}`}</code>
          ))}
          {lines.length === 0 && <p>No line was kept here.</p>}
        </div>
      </div>
      {outcome.failure && <Trouble failure={outcome.failure} />}
      {outcome.isKept !== undefined && (
        <p role="status">{outcome.isKept ? "Lines are" : "No line is"} kept from the next turn on.</p>
      )}
      <CloseRow>
        <Button onPress={() => keep(true)}>Keep lines</Button>
        <Button onPress={() => keep(false)}>Stop keeping</Button>
      </CloseRow>
    </Dialog>
  );
}
