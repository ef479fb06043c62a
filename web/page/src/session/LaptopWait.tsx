import type { SessionView } from "../api/types";

export function LaptopWait({ session }: { session: SessionView }) {
  if (!session.waits_for) return null;
  const { machine, to } = session.waits_for;
  return <p class="is-needs_you">{`It waits for the laptop ${machine}, to ${to}.`}</p>;
}
