import type { SessionView } from "../api/types";
import { sendText } from "../composer/sending";
import { Button } from "../parts/Button";
import { Trouble } from "../parts/Trouble";
import { sessionHref } from "../state/route";
import { nameSome } from "../text/figures";
import { conflictsOf, hasTurn } from "./standing";

export function Conflict({ session }: { session: SessionView }) {
  const files = conflictsOf(session);
  if (files.length === 0) return null;
  const base = session.lane?.base;
  const prompt =
    `A merge is under way in your folder: merging ${base} met conflicts in: ${nameSome(files, 50)}. Edit those files so ` +
    "that they keep what both sides meant, with no conflict marker left. Don't commit, and don't abort the merge.\n" +
    "Settle the conflicts now.";
  const hint = `${base} is untouched. Once that is settled, review the lane and land it.`;
  return (
    <Trouble failure={{ message: `Conflict in ${nameSome(files, 10)}`, hint }}>
      {!hasTurn(session) && session.queued === 0 && (
        <>
          <Button class="primary" onPress={() => sendText(session.id, prompt)}>
            Hand it to the agent
          </Button>
          <a class="button" href={sessionHref(session.id, "shell")}>
            Settle it in a shell
          </a>
        </>
      )}
    </Trouble>
  );
}
