import { useState } from "preact/hooks";
import { call, failureOf } from "../../api/call";
import type { Failure, SessionView } from "../../api/types";
import { Button } from "../../parts/Button";
import { CloseRow } from "../../parts/CloseRow";
import { Dialog } from "../../parts/Dialog";
import { Trouble } from "../../parts/Trouble";
import { inert } from "../../text/inert";
import { useEventWindow } from "../../transcript/use-event-window";

/** So many are drawn at first, and so many more with each look further back. */
const PAGE_LINES = 1000;

/** The lines to and from a session's agent. */
export function WireDialog({ session: { id, name } }: { session: SessionView }) {
  const events = useEventWindow(id);
  void events.version.value;
  const lines = events.all.flatMap((event) => (event.type === "system" && event.subtype === "wire" ? event : []));

  const [mostDrawn, setMostDrawn] = useState(PAGE_LINES);
  const hasUndrawn = lines.length > mostDrawn;
  const lookBack = () => {
    setMostDrawn(mostDrawn + PAGE_LINES);
    if (!hasUndrawn) void events.loadEarlier();
  };

  const [outcome, setOutcome] = useState<{ isKept?: boolean; failure?: Failure }>({});
  const keep = (isKept: boolean) =>
    call("set", { session: id, dump_wire: isKept }).then(
      () => setOutcome({ isKept }),
      (thrown) => setOutcome({ failure: failureOf(thrown) }),
    );
  return (
    <Dialog title={`The wire of ${name}`} class="is-wide">
      <p class="quiet">Lines to the agent have &gt;, and lines from it &lt;. Secrets are masked.</p>
      {(hasUndrawn || events.firstSeq > 1) && <Button onPress={lookBack}>Look further back</Button>}
      {events.hasFailedToLoad && <p class="trouble">Earlier lines can't be loaded now.</p>}
      <div class="output wire" tabIndex={0} role="group" aria-label="Lines">
        <div>
          {lines.slice(-mostDrawn).map(({ seq, to_agent: isToAgent, line }) => (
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
