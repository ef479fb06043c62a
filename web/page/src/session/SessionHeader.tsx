import type { SessionView } from "../api/types";
import { openAsks } from "../asks/open-asks";
import { mayAct } from "../device/credential";
import { Button } from "../parts/Button";
import { Icon } from "../parts/Icon";
import { LivePill } from "../parts/LivePill";
import { WebLink } from "../parts/WebLink";
import { openDialog } from "../state/dialog";
import { sessionHref } from "../state/route";
import { tasksOfSession } from "../tasks/tasks";
import type { SessionAction } from "./actions";
import { ContextMeter } from "./ContextMeter";
import { Facts } from "./Facts";
import { SessionMenu } from "./SessionMenu";
import { hasTurn, stateOf } from "./standing";

export function SessionHeader({
  session,
  tab,
  actions,
}: {
  session: SessionView;
  tab: string;
  actions: SessionAction[];
}) {
  const { id, pull_request: pullRequest } = session;
  const land = actions.find(({ name }) => name === "land");
  const isBusy = hasTurn(session) || tasksOfSession(id).some((task) => !task.has_ended && task.command !== "forward");
  const tabLink = (name: string, label: string) => (
    <a href={sessionHref(id, name === "chat" ? "" : name)} aria-current={name === tab ? "page" : undefined}>
      {label}
    </a>
  );
  const otherAsks = openAsks.value.length - session.asks.length;
  return (
    <header>
      <div class="session-title">
        <a class="button back" href="#/sessions" aria-label="Sessions">
          <Icon name="back" />
          {otherAsks > 0 && <span class="count">{otherAsks}</span>}
        </a>
        <h1 title={session.name}>{session.name}</h1>
        <LivePill state={stateOf(session)} isCutOff={session.link === "down"} />
        <span class="quiet task-title">{session.status ?? session.title}</span>
        {land && mayAct.value && (
          <Button onPress={land.run} disabled={isBusy} title={isBusy ? "Its work has to end first" : undefined}>
            Land
          </Button>
        )}
        {mayAct.value && (
          <Button
            aria-haspopup="dialog"
            onPress={() => openDialog(<SessionMenu session={session} actions={actions} />)}
          >
            More
          </Button>
        )}
      </div>
      <div class="session-tabs">
        {!session.archived && (
          <nav aria-label="Session">
            {tabLink("chat", session.terminal ? "Terminal" : "Chat")}
            {tabLink("changes", session.has_changes ? "Changes •" : "Changes")}
            {mayAct.value && tabLink("shell", "Shell")}
          </nav>
        )}
        <Facts session={session} />
        {pullRequest && <WebLink address={pullRequest.url}>Pull request</WebLink>}
        <ContextMeter session={session} />
      </div>
    </header>
  );
}
