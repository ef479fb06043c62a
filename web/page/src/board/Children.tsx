import type { SessionView } from "../api/types";
import { LivePill } from "../parts/LivePill";
import { stateOf } from "../session/standing";
import { sessionHref } from "../state/route";

/** The sessions, by their parent's id. */
export type Family = Map<SessionView["parent"], SessionView[]>;

const DEEPEST = 8;

export function Children({ parent, family, depth = 0 }: { parent: string; family: Family; depth?: number }) {
  const children = family.get(parent);
  if (!children || depth > DEEPEST) return null;
  return (
    <ul class="family">
      {children.map((child) => (
        <li key={child.id}>
          <a href={sessionHref(child.id)}>{child.name}</a> on {child.machine}{" "}
          <LivePill state={stateOf(child)} isCutOff={child.link === "down"} />
          <Children parent={child.id} family={family} depth={depth + 1} />
        </li>
      ))}
    </ul>
  );
}
