import { act } from "../api/act";
import type { Grant, Target } from "../api/types";
import { useQuery } from "../api/use-query";
import { Button } from "../parts/Button";
import { LivePill } from "../parts/LivePill";
import { ThisDevice } from "../device/ThisDevice";
import { Page } from "../parts/Page";
import { Pill } from "../parts/Pill";
import { now } from "../state/clock";
import { sessions } from "../state/mirror";
import { sessionHref } from "../state/route";
import { ago, timeLeft } from "../text/figures";
import { AuditLog } from "./AuditLog";
import { Records } from "./Records";
import { TakeBack } from "./TakeBack";

/** These have no deltas. */
const POLLED = { everyMs: 1500 };

function grantState({ state, expires_at: expiresAt }: Grant) {
  if (state === "active") return <LivePill state="succeeded">{`${timeLeft((expiresAt ?? 0) - now())} left`}</LivePill>;
  return <Pill state={state === "requested" ? "needs_you" : state === "denied" ? "failed" : "done"}>{state}</Pill>;
}

const isOpen = ({ state }: Grant) => state === "active" || state === "requested";

const targetRow = ({ name = "", tool, prod, kept_in: keptIn, project }: Target) => ({
  key: name,
  cells: [
    <strong>{name}</strong>,
    tool,
    prod ? <Pill state="failed">production</Pill> : "other",
    keptIn,
    project ?? "every session",
  ],
});

/** What is always allowed, routes, targets, grants and the audit log. */
export function Access() {
  const targets = useQuery("targets", {}, POLLED);
  const grants = useQuery("grants", {}, POLLED);
  const policy = useQuery("delegation", {}, POLLED);
  const standing = [...sessions.value.values()].flatMap((session) =>
    (session.always ?? []).map((approval) => ({ session, approval })),
  );
  const grantRow = (grant: Grant) => ({
    key: grant.id,
    cells: [
      grantState(grant),
      <strong>{grant.target}</strong>,
      grant.scopes.join(", "),
      `${grant.session} on ${grant.machine}`,
      <code>{grant.purpose}</code>,
      isOpen(grant) && <Button onPress={() => act("revoke", { grant: grant.id }).then(grants.refresh)}>Revoke</Button>,
    ],
  });
  return (
    <Page title="Access">
      <ThisDevice />
      <div class="stack">
        <Records
          title="Always allowed"
          query={{ value: standing }}
          heads={["Session", "Covers", "Given", ""]}
          ifNone="Nothing is."
          rowOf={({ session, approval }) => ({
            key: `${session.id} ${approval.ask_id}`,
            cells: [
              <a href={sessionHref(session.id)}>
                {session.name} on {session.machine}
              </a>,
              approval.covers,
              ago(now() - approval.at),
              <TakeBack session={session} approval={approval} />,
            ],
          })}
        />
        <Records
          title="Routes"
          query={{ ...policy, value: policy.value?.routes }}
          heads={["Agents on", "May start others on", ""]}
          ifNone="Agents ask before they start one on another machine."
          rowOf={(route) => ({
            key: route.join(" "),
            cells: [
              ...route.map(String),
              <Button onPress={() => act("delegation", { revoke: route }).then(policy.refresh)}>Revoke</Button>,
            ],
          })}
        />
        <Records
          title="Targets"
          query={targets}
          heads={["Name", "Tool", "Environment", "Kept in", "Project"]}
          rowOf={targetRow}
          ifNone={
            <>
              There are none. Add one with <code>drover target add</code>.
            </>
          }
        />
        <Records
          title="Grants"
          query={{
            ...grants,
            value: grants.value?.toSorted((one, other) => Number(isOpen(one)) - Number(isOpen(other))),
          }}
          heads={["State", "Target", "Scopes", "Session", "For", ""]}
          rowOf={grantRow}
          ifNone="No agent has asked for access."
        />
        <AuditLog grants={grants.value ?? []} />
      </div>
    </Page>
  );
}
