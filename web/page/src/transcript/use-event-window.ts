import { useEffect, useMemo } from "preact/hooks";
import { EventWindow } from "./event-window";

/** A session's events, at its end or around the event `seq`, for as long as the component is shown. */
export function useEventWindow(sessionId: string, seq?: number): EventWindow {
  const events = useMemo(() => new EventWindow(sessionId), [sessionId]);
  useEffect(() => {
    events.open(seq);
    return () => events.close();
  }, [events, seq]);
  return events;
}
