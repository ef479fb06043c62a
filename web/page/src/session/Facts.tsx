import type { SessionView } from "../api/types";
import { Pill } from "../parts/Pill";
import { shownReview } from "../review/shown";
import { route } from "../state/route";
import { plural, totalCost } from "../text/figures";
import { hasLandedElsewhere, placeOf } from "./standing";

/** An event names at most so many of a lane's files. */
const MOST_LISTED_FILES = 500;

export function Facts({ session }: { session: SessionView }) {
  const { lane, landed, queued, cost_usd: cost, moving_to: movingTo } = session;
  // A review counts a rename once.
  const reviewed = route.value.id === session.id ? shownReview.value?.files.length : undefined;
  const files = lane ? (reviewed ?? lane.files?.length ?? 0) : 0;
  return (
    <p class="facts">
      <span>{session.agent}</span>
      <span>{session.machine}</span>
      {lane && (
        <span title={`${lane.branch} lands in ${lane.base}`}>
          <code>{lane.branch}</code>
        </span>
      )}
      {files > 0 && (
        <span>{reviewed || files < MOST_LISTED_FILES ? plural(files, "file") : `${files} files or more`}</span>
      )}
      {!lane && session.has_changes && <span>has changes</span>}
      {landed && files === 0 && (
        <span title={placeOf(landed.home)}>
          landed in {hasLandedElsewhere(session) ? "another checkout" : landed.base}
        </span>
      )}
      {session.pull_request && <span>has a pull request</span>}
      {session.sandboxed && <span>sandboxed</span>}
      {typeof session.backed_up_turn === "number" && <span>backed up to turn {session.backed_up_turn}</span>}
      {queued > 0 && <span>{queued} queued</span>}
      {!!cost && <span>{totalCost(cost)}</span>}
      {session.link === "down" && <Pill state="failed">link down</Pill>}
      {movingTo && <Pill state="working">{`moving to ${movingTo}`}</Pill>}
    </p>
  );
}
