import type { SessionView } from "../api/types";
import { nameSome, plural } from "../text/figures";

const MOST_NAMED = 2;

export function Overlaps({ session: { overlaps = [] } }: { session: SessionView }) {
  return (
    <>
      {overlaps.slice(0, MOST_NAMED).map(({ session_id: id, name, files }) => (
        <p key={id} class="warning">
          Overlaps {name}: {nameSome(files, 3)}
        </p>
      ))}
      {overlaps.length > MOST_NAMED && (
        <p class="warning">Overlaps {plural(overlaps.length - MOST_NAMED, "more lane")}</p>
      )}
    </>
  );
}
