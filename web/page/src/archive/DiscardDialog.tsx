import { call } from "../api/call";
import type { RemovedLane } from "../api/types";
import { FormDialog } from "../parts/FormDialog";
import { nameSome } from "../text/figures";

export function DiscardDialog({ lane, onDone }: { lane: RemovedLane; onDone(): void }) {
  const { id = "", name, branch, machine, ignored = [] } = lane;
  return (
    <FormDialog
      title={`Discard the lane of ${name}?`}
      action="Discard"
      isDangerous
      submit={() => call("discard_lane", { removed: id }).then(onDone)}
    >
      <p>
        That deletes {branch} on {machine} for good, with any work that has not landed.
      </p>
      {ignored.length > 0 && <p>Its ignored files go too: {nameSome(ignored, 10)}.</p>}
    </FormDialog>
  );
}
