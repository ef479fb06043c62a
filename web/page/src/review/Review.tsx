import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { FileChange, SessionView } from "../api/types";
import { useQuery } from "../api/use-query";
import { Button } from "../parts/Button";
import { Empty } from "../parts/Empty";
import { Trouble } from "../parts/Trouble";
import { Overlaps } from "../session/Overlaps";
import { hasLandedElsewhere } from "../session/standing";
import { sessionHref } from "../state/route";
import { stored } from "../state/stored";
import { plural } from "../text/figures";
import { leftOut } from "../text/left-out";
import { CommentsBar } from "./CommentsBar";
import { FileDiff } from "./FileDiff";
import { FileTree } from "./FileTree";
import { shownReview } from "./shown";

const prefersSplit = stored("side by side", false);

/** What a session has changed, or one `turn` of it. It follows the files as they change. */
export function Review({ session, turn }: { session: SessionView; turn?: number }) {
  const { id, lane } = session;
  const renewWith = [session.state, session.link, session.landed, lane];
  const { value: review, failure } = useQuery("list_changes", { session: id, turn }, { everyMs: 2000, renewWith });
  const pane = useRef<HTMLDivElement>(null);
  const [showsTree, setShowsTree] = useState(false);
  const firstIds = useRef<Set<string>>(undefined);
  firstIds.current ??= review && new Set(review.files.map((file) => file.id));
  const files = review?.files ?? [];
  const fresh = files.map((file) => file.id).filter((fileId) => !firstIds.current?.has(fileId));
  useLayoutEffect(() => {
    shownReview.value = review && !turn ? { ...review, fresh } : undefined;
    return () => void (shownReview.value = undefined);
  }, [review, turn]);

  const omitted = leftOut(review ?? {});
  const isSplit = prefersSplit.value && innerWidth > 736;
  const show = ({ path }: FileChange) => {
    setShowsTree(false);
    pane.current?.querySelector(`[data-path="${CSS.escape(path)}"]`)?.scrollIntoView();
  };
  const laneScope = hasLandedElsewhere(session) ? "since its last merge or landing" : `against ${lane?.base}`;
  const scope = turn ? `in turn ${turn}` : lane ? laneScope : "since the session began";
  return (
    <div class="review">
      <div class="review-bar row">
        <Button class="tree-toggle" aria-expanded={showsTree} onPress={() => setShowsTree(!showsTree)}>
          Files
        </Button>
        <span class="quiet gap">{review && `${plural(files.length, "file")} ${scope}`}</span>
        {turn && (
          <a class="button" href={sessionHref(id, "changes")}>
            All changes
          </a>
        )}
        <Button
          class="split-toggle"
          aria-pressed={prefersSplit.value}
          onPress={() => (prefersSplit.value = !prefersSplit.value)}
        >
          Side by side
        </Button>
      </div>
      <nav class="tree" aria-label="Changed files" data-open={showsTree}>
        <FileTree files={files} show={show} />
      </nav>
      <div class="pane files" ref={pane} tabIndex={0} role="region" aria-label="Changes">
        {failure && session.link === "up" && (
          <Trouble failure={review ? { ...failure, hint: "What is shown below may be out of date." } : failure} />
        )}
        {!review && !failure && <p class="quiet">Loading…</p>}
        <Overlaps session={session} />
        {omitted && <p class="warning">Not shown, since {omitted}</p>}
        {review && files.length === 0 && <Empty headline={`No ${omitted ? "other " : ""}file has changed`} />}
        {files.map((file) => (
          <FileDiff
            key={file.path}
            sessionId={id}
            turn={turn}
            file={file}
            isSplit={isSplit}
            isFresh={!firstIds.current?.has(file.id)}
          />
        ))}
      </div>
      {review && <CommentsBar sessionId={id} files={files} />}
    </div>
  );
}
