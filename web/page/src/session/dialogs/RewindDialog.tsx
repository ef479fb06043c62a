import { call } from "../../api/call";
import type { SessionView } from "../../api/types";
import { Field } from "../../parts/Field";
import { type Fields, FormDialog } from "../../parts/FormDialog";

export function RewindDialog({ session }: { session: SessionView }) {
  const rewind = ({ turn, files }: Fields) =>
    call("rewind", { session: session.id, turn: Number(turn), files: Boolean(files) });
  return (
    <FormDialog title={`Rewind ${session.name}`} action="Rewind" submit={rewind}>
      <p>The agent forgets the later turns. They stay in the transcript.</p>
      <Field label="Back to the end of turn" help="0 is the start.">
        <input
          name="turn"
          type="number"
          min={0}
          max={session.turn}
          defaultValue={String(session.turn - 1)}
          required
          data-first
        />
      </Field>
      <label class="choice">
        <input type="checkbox" name="files" />
        <span>
          Also put its files back
          <small>
            Each file that it has ever edited goes back whole, without your own later edits. To take back only a turn's
            changes, use Undo.
          </small>
        </span>
      </label>
    </FormDialog>
  );
}
