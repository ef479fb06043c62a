import type { SessionView } from "../../api/types";
import { useQuery } from "../../api/use-query";
import { Dialog } from "../../parts/Dialog";
import { CloseRow } from "../../parts/CloseRow";
import { Loaded } from "../../parts/Loaded";
import { Pill } from "../../parts/Pill";
import { Table } from "../../parts/Table";
import { sessions } from "../../state/mirror";
import { inert } from "../../text/inert";

const REFRESH_MS = 1000;

/** The rules that read a terminal agent's state from its screen. */
export function WhyDialog({ session }: { session: SessionView }) {
  const explained = useQuery("screen", { session_id: session.id, step: "explain" }, { everyMs: REFRESH_MS });
  const { state } = sessions.value.get(session.id) ?? session;
  return (
    <Dialog title={`The state of ${session.name}`} class="is-wide" closesOnOutsideClick>
      <Loaded query={explained}>
        {({ reasons }) =>
          reasons ? (
            <>
              <p>
                <Pill state={state} /> The rule <strong>{reasons.rule}</strong> decides that, by the screen.
              </p>
              <Table
                label="Rules"
                heads={["Rule", "State", "Priority", "Region", "Matched"]}
                rows={reasons.rules.map(({ id, state: given, priority, region, evidence }) => ({
                  key: id,
                  cells: [id, <Pill key={id} state={given} />, priority, region, inert(evidence ?? "–")],
                }))}
              />
            </>
          ) : (
            <p>Its agent is not running, so no rule applies.</p>
          )
        }
      </Loaded>
      <CloseRow />
    </Dialog>
  );
}
