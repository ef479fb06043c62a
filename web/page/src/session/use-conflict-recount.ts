import { useQuery } from "../api/use-query";
import { sessions } from "../state/mirror";
import { conflictsOf } from "./standing";

/** A conflict may be settled by hand, which nothing reports. A listing has the host look again. */
export function useConflictRecount(): void {
  const hasConflict = [...sessions.value.values()].some((session) => conflictsOf(session).length > 0);
  useQuery("list", hasConflict ? {} : undefined, { everyMs: 5000 });
}
