import type { SessionView } from "../../api/types";
import { hasLandedElsewhere, placeOf } from "../standing";

/** Where a landing goes, and what goes along that its list of files can't show. */
export function LandingPlace({ session, into }: { session: SessionView; into?: string }) {
  const { lane, landed } = session;
  return (
    <>
      <p class="quiet">
        It is checked, and merged into {placeOf(into ? { machine: "local", dir: into } : lane?.home)}.
      </p>
      {into && <p class="warning">Any earlier commits of the lane that this checkout lacks go along, unlisted.</p>}
      {!into && hasLandedElsewhere(session) && (
        <p class="warning">What has landed only in {placeOf(landed?.home)} goes along, unlisted.</p>
      )}
    </>
  );
}
