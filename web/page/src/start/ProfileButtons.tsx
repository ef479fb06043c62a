import type { AgentView } from "../api/types";
import { useQuery } from "../api/use-query";
import { Button } from "../parts/Button";
import { fillIn } from "./form";

/** A profile fills the form in, so that the form shows all that the session gets. */
export function ProfileButtons({ installed }: { installed: AgentView[] }) {
  const profiles = useQuery("profiles", {}).value ?? [];
  const usable = profiles.filter((profile) => installed.some(({ agent }) => agent === profile.agent));
  if (usable.length === 0) return null;
  return (
    <div class="row" role="group" aria-label="Profiles">
      <span class="quiet">Fill in a profile:</span>
      {usable.map((profile) => (
        <Button key={profile.name} onPress={() => fillIn(profile)}>
          {profile.name}
        </Button>
      ))}
    </div>
  );
}
