// What is always allowed, routes, targets, grants and the audit log.

import { act, query, toast } from "../api.js";
import { h } from "../dom.js";
import { mirror } from "../mirror.js";
import { ago, button, empty, page, pill, span, table, whenLoaded } from "../parts.js";

const SHOWN_ROWS = 200;

/** @type {Record<string, string>} */
const LOOKS = { active: "succeeded", requested: "needs_you", denied: "failed" };

/**
 * @param {Session} session
 * @param {StandingApproval} approval
 */
export function takeBack({ id }, { ask_id: ask }) {
  return button("Take back", () => act("take_back", { session: id, ask }), { key: ask });
}

/** @returns {View} */
export function access() {
  /** @type {(command: string, input?: Json) => ReturnType<typeof query<Json[]>>} */
  const rows = query;
  const [targets, grants, audit] = [rows("targets"), rows("grants"), rows("audit", { tail: SHOWN_ROWS })];
  /** @type {ReturnType<typeof query<{ routes: string[][] }>>} */
  const policy = query("delegation");
  // These have no deltas of their own. A change of theirs shows in a session.
  let timer = 0;
  const refresh = () => {
    timer ||= setTimeout(() => {
      timer = 0;
      [targets, grants, audit, policy].forEach((answer) => answer.refresh());
    }, 300);
  };
  mirror.watchers.add(refresh);

  const standing = () => [...mirror.sessions.values()].flatMap((session) => (session.always ?? []).map((approval) => ({ session, approval })));
  const standingRow = (/** @type {{ session: Session, approval: StandingApproval }} */ { session, approval }) => [
    h("a", { href: `#/sessions/${session.id}` }, `${session.name} on ${session.machine}`),
    approval.covers,
    ago(approval.at),
    takeBack(session, approval),
  ];
  const routeRow = (/** @type {string[]} */ route) => [...route, button("Revoke", () => act("delegation", { revoke: route }).then(policy.refresh))];
  const targetRow = (/** @type {Json} */ it) => [h("strong", null, it.name), it.tool, it.prod ? pill("failed", "production") : "other", it.kept_in, it.project ?? "every session"];
  const grantRow = (/** @type {Json} */ it) => [
    pill(LOOKS[it.state] ?? "done", it.state === "active" ? `${span(it.expires_at - Date.now())} left` : it.state),
    h("strong", null, it.target),
    it.scopes.join(", "),
    `${it.session} on ${it.machine}`,
    h("code", null, it.purpose),
    ["active", "requested"].includes(it.state) && button("Revoke", () => act("revoke", { grant: it.id }).then(refresh)),
  ];
  const auditRow = (/** @type {Json} */ it) => [it.seq, h("time", null, new Date(it.at).toLocaleString()), it.kind.replaceAll("_", " "), it.target, it.detail];
  const verify = () => act("verify_audit").then((head) => head && toast(`All ${head.rows} rows are sound.`));

  /** @type {(title: string, answer: { value?: Json[], failure?: Failure }, heads: Child[], row: (it: Json) => Child[], ifNone: Child, more?: Child) => Child} */
  const section = (title, answer, heads, row, ifNone, more) =>
    h("section.card", { key: title },
      h("header.row", null, h("h2.gap", null, title), more),
      whenLoaded(answer, (all) => (all.length > 0 ? h("div.records", null, table(title, heads, all.toReversed().slice(0, SHOWN_ROWS).map(row))) : ifNone)));
  const action = h("span.unseen", null, "Action");
  const render = () =>
    page("Access", h("div.stack", null,
      section("Always allowed", { value: standing() }, ["Session", "Covers", "Given", action], standingRow, h("p.quiet", null, "Nothing is.")),
      section("Routes", { ...policy, value: policy.value?.routes }, ["Agents on", "May start others on", action], routeRow, h("p.quiet", null, "Agents ask before they start one on another machine.")),
      section("Targets", targets, ["Name", "Tool", "Environment", "Kept in", "Project"], targetRow, empty("No targets", "Add one with ", h("code", null, "drover target add"), ".")),
      section("Grants", grants, ["State", "Target", "Scopes", "Session", "For", action], grantRow, empty("No agent has asked for access")),
      section("Audit log", audit, ["#", "Time", "Kind", "Target", "Detail"], auditRow, empty("It is empty"), button("Verify", verify))));
  return { title: "Access", render, leave: () => mirror.watchers.delete(refresh) };
}
