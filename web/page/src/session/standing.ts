// Where a session stands, in the words of `drover ls`.

import type { Home, SessionView } from "../api/types";

export const hasTurn = ({ state }: SessionView): boolean => state === "working" || state === "needs_you";

export function stateOf({ state, archived, last_outcome: outcome }: SessionView): string {
  if (archived) return "archived";
  return state === "idle" && outcome === "error" ? "failed" : state;
}

/** Only the user can let such a queue go on. */
export const isQueueHeld = ({ state, queued }: SessionView): boolean =>
  (state === "paused" || state === "done") && queued > 0;

/** It has a backup, and its machine is away or no longer has it. */
export const canBeRescued = ({ backed_up_turn: turn, link, trouble, archived }: SessionView): boolean =>
  typeof turn === "number" && !archived && (link === "down" || trouble?.code === "unknown_session");

export const placeOf = (home?: Home): string => `${home?.dir} on ${home?.machine}`;

/** Its last landing was not in the checkout that its lane came from. */
export const hasLandedElsewhere = ({ lane, landed }: SessionView): boolean =>
  Boolean(lane && landed) && placeOf(lane?.home) !== placeOf(landed?.home);

export const conflictsOf = ({ lane }: SessionView): string[] => lane?.conflicts ?? [];

export function needsUser(session: SessionView): boolean {
  const isStuck =
    (isQueueHeld(session) && session.outbox === 0) || (conflictsOf(session).length > 0 && !hasTurn(session));
  return session.state === "needs_you" || isStuck;
}
