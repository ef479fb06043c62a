import { act } from "../api/act";
import { mayAct } from "../device/credential";
import { Button } from "../parts/Button";
import { Pill } from "../parts/Pill";
import { Trouble } from "../parts/Trouble";
import { SessionRemedy } from "../session/SessionRemedy";
import { sessionHref } from "../state/route";
import { toast } from "../state/toasts";
import { count, duration, joined, plural, turnCost } from "../text/figures";
import { leftOut } from "../text/left-out";
import type { EndItem } from "./items";

const LOOKS = {
  success: ["succeeded", "done"],
  error: ["failed", "failed"],
  interrupted: ["paused", "interrupted"],
} as const;

export function TurnEnd({ item, sessionId, isCurrent }: { item: EndItem; sessionId: string; isCurrent: boolean }) {
  const { turn, files, isUndone, result } = item;
  const { usage, total_cost_usd: cost } = result;
  const [state, word] = LOOKS[result.subtype];
  const read =
    (usage?.input_tokens ?? 0) + (usage?.cache_read_input_tokens ?? 0) + (usage?.cache_creation_input_tokens ?? 0);
  const undo = async () => {
    const spared = leftOut((await act("undo", { session: sessionId, turn, redo: isUndone })) ?? {});
    if (spared) toast(`Not touched, since ${spared}`);
  };
  return (
    <div class="end">
      {result.subtype === "error" && (
        <Trouble failure={{ message: result.result, hint: result.hint }}>
          <SessionRemedy sessionId={sessionId} code={result.error_code} />
        </Trouble>
      )}
      <div class="row">
        <Pill state={state}>{`Turn ${turn} ${word}`}</Pill>
        <span class="quiet gap">
          {joined(
            duration(result.duration_ms ?? 0),
            usage && `${count(read)} tokens in, ${count(usage.output_tokens ?? 0)} out`,
            cost && turnCost(cost),
          )}
        </span>
        {files.length > 0 && (
          <a class="button" href={sessionHref(sessionId, `changes?turn=${turn}`)}>
            {plural(files.length, "file")} changed
          </a>
        )}
        {files.length > 0 && isCurrent && mayAct.value && <Button onPress={undo}>{isUndone ? "Redo" : "Undo"}</Button>}
      </div>
    </div>
  );
}
