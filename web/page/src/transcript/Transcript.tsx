import { useEffect, useLayoutEffect } from "preact/hooks";
import type { SessionView } from "../api/types";
import { sentCount } from "../composer/sending";
import { Button } from "../parts/Button";
import { LoadMore } from "../parts/LoadMore";
import { go, sessionHref } from "../state/route";
import type { EventWindow } from "./event-window";
import { TranscriptItem } from "./TranscriptItem";
import { usePlace } from "./use-place";

interface Props {
  session: SessionView;
  events: EventWindow;
  /** The event that a search has found. */
  found?: number;
}

export function Transcript({ session, events, found }: Props) {
  void events.version.value;
  const { items } = events.fold;
  const { pane, isAtEnd, onScroll, stick } = usePlace(events.isFollowing, !found);
  const foundKey = found && items.findLast(({ seq }) => seq <= found)?.key;
  const goToEnd = () => {
    if (found) return go(sessionHref(session.id));
    if (!events.isFollowing) events.open();
    stick(true);
  };

  useLayoutEffect(() => {
    if (foundKey) pane.current?.querySelector(".is-found")?.scrollIntoView({ block: "center" });
  }, [foundKey]);
  useEffect(() => {
    if (isAtEnd) events.dropOldest();
  });
  useEffect(() => {
    const before = sentCount.peek();
    return sentCount.subscribe((count) => count > before && goToEnd());
  }, []);
  // A fold that opens must not push its own top out of view.
  const onClick = ({ target }: MouseEvent) =>
    target instanceof Element && target.closest("details:not([open]) > summary") && stick(false);

  return (
    <>
      <div
        class="pane transcript"
        ref={pane}
        onScroll={onScroll}
        onClickCapture={onClick}
        tabIndex={0}
        role="region"
        aria-label="Transcript"
      >
        <div class="stack">
          {events.firstSeq > 1 && <LoadMore key={events.firstSeq} label="Show earlier" load={events.loadEarlier} />}
          {events.hasFailedToLoad && <p class="trouble">More events can't be loaded now.</p>}
          {items.map((item) => (
            <TranscriptItem
              key={item.key}
              item={item}
              session={session}
              isFound={item.key === foundKey}
              isCurrent={events.isFollowing}
            />
          ))}
          {!events.isFollowing && items.length > 0 && (
            <LoadMore key={`after ${events.lastSeq}`} label="Show later" load={events.loadLater} />
          )}
          {session.turn === 0 && <p class="quiet">It has had no prompt yet.</p>}
        </div>
      </div>
      {!isAtEnd && (
        <div class="to-end">
          <Button onPress={goToEnd}>Latest ↓</Button>
        </div>
      )}
    </>
  );
}
