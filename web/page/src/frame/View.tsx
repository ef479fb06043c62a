import { Access } from "../access/Access";
import { Archive } from "../archive/Archive";
import { Inbox } from "../asks/Inbox";
import { Board } from "../board/Board";
import { Machines } from "../machines/Machines";
import { Empty } from "../parts/Empty";
import { Search } from "../search/Search";
import { Session } from "../session/Session";
import { NewSession } from "../start/NewSession";
import { runs, sessions } from "../state/mirror";
import { route } from "../state/route";
import { Usage } from "../usage/Usage";
import { Run } from "../workflows/Run";
import { Runs } from "../workflows/Runs";

const PLACES = new Map(
  Object.entries({
    access: Access,
    archive: Archive,
    inbox: Inbox,
    machines: Machines,
    search: Search,
    usage: Usage,
    workflows: Runs,
  }),
);

/** The view that the address names. */
export function View() {
  const { place, id } = route.value;
  if (place === "sessions" && id === "new") return <NewSession />;
  if (place === "sessions" && id) {
    const session = sessions.value.get(id);
    if (session) return <Session session={session} />;
    return (
      <Empty headline="There is no such session">
        It may have been removed. A removed lane is in <a href="#/archive">the archive</a> for a week.
      </Empty>
    );
  }
  const run = place === "workflows" && runs.value.get(id);
  if (run) return <Run run={run} />;
  const Place = PLACES.get(place) ?? Board;
  return <Place />;
}
