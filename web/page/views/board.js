// Every session, by state. A child is shown inside its parent's card.

import { h } from "../dom.js";
import { mirror } from "../mirror.js";
import { ago, empty, pill, plural } from "../parts.js";
import { subjectOf } from "../tools.js";

/** @type {[string, State[]][]} */
const COLUMNS = [["Needs you", ["needs_you"]], ["Working", ["working"]], ["Idle", ["idle", "paused"]], ["Stopped", ["done"]]];
const MOST_CARDS = 200;

/** @param {Session} session */
export function facts({ agent, machine, link, lane, queued, landed, pull_request: pullRequest, moving_to: movingTo }) {
  return h("p.facts", null,
    h("span", null, agent),
    h("span", null, machine),
    lane && h("span", { title: `lands in ${lane.base}` }, h("code", null, lane.branch), lane.files.length > 0 && ` · ${plural(lane.files.length, "file")}`),
    landed && lane?.files.length === 0 && h("span", null, `landed in ${landed.base}`),
    pullRequest && h("span", { title: pullRequest.url }, "has a pull request"),
    queued > 0 && h("span", null, `${queued} queued`),
    link === "down" && pill("failed", "link down"),
    movingTo && pill("working", `moving to ${movingTo}`));
}

/** @param {Session} session */
export function warnings({ overlaps = [], trouble, lane }) {
  const overlap = (/** @type {{ name: string, files: string[] }} */ other) =>
    h("p.overlap", null, `Overlaps ${other.name}: ${other.files.slice(0, 3).join(", ")}${other.files.length > 3 ? " …" : ""}`);
  const conflicts = lane?.conflicts ?? [];
  const conflict = conflicts.length > 0 && h("p.trouble", null, `Conflict in ${conflicts.slice(0, 3).join(", ")}${conflicts.length > 3 ? " …" : ""}`);
  return [conflict, overlaps.map(overlap), trouble && h("p.trouble", null, trouble.message)];
}

/** @returns {View} */
export function board() {
  const render = () => {
    const sessions = [...mirror.sessions.values()].filter((session) => !session.archived).toReversed();
    const children = Map.groupBy(sessions, (session) => session.parent);
    /** @type {(session: Session, depth?: number) => Child} */
    const tree = (session, depth = 0) => {
      const own = depth < 8 && children.get(session.id)?.toReversed();
      const row = (/** @type {Session} */ child) =>
        h("li", { key: child.id }, h("a", { href: `#/sessions/${child.id}` }, child.name), ` on ${child.machine} `, pill(child.state), tree(child, depth + 1));
      return own && h("ul.family", null, own.map(row));
    };
    const card = (/** @type {Session} */ session) => {
      const [ask, parent] = [session.asks[0], mirror.sessions.get(session.parent ?? "")];
      const line = ask ? `${ask.input?.questions?.[0]?.question ?? `${ask.tool_name} ${subjectOf(ask.input, session.dir)}`}` : session.status;
      return h("article.card", { key: session.id },
        h("header", null, h("a.name", { href: `#/sessions/${session.id}` }, session.name), h("time", null, ago(session.updated_at))),
        line && h("p.line", null, line),
        facts(session),
        session.state === "paused" && pill("paused"),
        session.state === "idle" && session.last_outcome === "error" && pill("failed", "its last turn failed"),
        parent && h("p.quiet", null, `For ${parent.name}`),
        warnings(session),
        tree(session));
    };
    const hasCard = (/** @type {Session} */ session) => !mirror.sessions.has(session.parent ?? "") || session.state === "needs_you";
    const columns = COLUMNS.map(([title, states]) => {
      const own = sessions.filter((session) => states.includes(session.state) && hasCard(session));
      return h("section.column", { key: title, "aria-label": title, class: own.length === 0 && "is-empty" },
        h("h2", null, pill(states[0] ?? "", title), h("span.quiet", null, own.length)),
        own.slice(0, MOST_CARDS).map(card),
        own.length > MOST_CARDS && h("p.quiet", null, `${own.length - MOST_CARDS} older ones are in drover ls.`));
    });
    return h("div.page", { key: "board" },
      h("header.row", null, h("h1", null, "Sessions"), h("a.button.primary", { href: "#/sessions/new" }, "New session")),
      sessions.length > 0 ? h("div.board", null, columns) : empty("No sessions yet", "Start one here, or with ", h("code", null, "drover run AGENT PROMPT"), "."));
  };
  return { title: "Sessions", render };
}
