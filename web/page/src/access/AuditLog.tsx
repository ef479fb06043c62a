import { useEffect, useState } from "preact/hooks";
import { act } from "../api/act";
import type { AuditRow, Grant } from "../api/types";
import { useQuery } from "../api/use-query";
import { Button } from "../parts/Button";
import { Loaded } from "../parts/Loaded";
import { Section } from "../parts/Section";
import { Table } from "../parts/Table";
import { sessions } from "../state/mirror";
import { sessionHref } from "../state/route";
import { toast } from "../state/toasts";

const PAGE_ROWS = 200;

/** A grant still has the name of a session that is gone. */
function sessionOf({ session_id: id }: AuditRow, grants: Grant[]) {
  const session = sessions.value.get(id);
  return session ? (
    <a href={sessionHref(id)}>{session.name}</a>
  ) : (
    (grants.find((grant) => grant.session_id === id)?.session ?? id)
  );
}

export function AuditLog({ grants }: { grants: Grant[] }) {
  // The newest first, with no gap.
  const [rows, setRows] = useState<AuditRow[]>([]);
  const add = (more: AuditRow[] = []) =>
    setRows((held) =>
      [...new Map([...held, ...more].map((row) => [row.seq, row])).values()].toSorted(
        (one, other) => other.seq - one.seq,
      ),
    );
  const newest = rows[0]?.seq;
  const latest = useQuery("audit", newest ? { after: newest } : { tail: PAGE_ROWS }, { everyMs: 1500 });
  useEffect(() => {
    if (latest.value?.length) add(latest.value);
  }, [latest.value]);

  const older = (rows.at(-1)?.seq ?? 1) - 1;
  const showOlder = () => act("audit", { after: Math.max(0, older - PAGE_ROWS) }).then(add);
  const verify = () => act("verify_audit", {}).then((head) => head && toast(`All ${head.rows} rows are sound.`));
  const cellsOf = (row: AuditRow) => [
    row.seq,
    <time>{new Date(row.at).toLocaleString()}</time>,
    row.kind.replaceAll("_", " "),
    sessionOf(row, grants),
    row.target,
    row.detail,
  ];
  return (
    <Section title="Audit log" actions={<Button onPress={verify}>Verify</Button>}>
      {(rows.length === 0 || latest.failure) && (
        <Loaded query={latest}>{(found) => found.length === 0 && <p class="quiet">It is empty.</p>}</Loaded>
      )}
      {rows.length > 0 && (
        <Table
          label="Audit log"
          heads={["#", "Time", "Kind", "Session", "Target", "Detail"]}
          rows={rows.map((row) => ({ key: row.seq, cells: cellsOf(row) }))}
        />
      )}
      {older > 0 && <Button onPress={showOlder}>Show older ({older} more)</Button>}
    </Section>
  );
}
