import type { Task } from "../api/types";
import { nameSome } from "../text/figures";
import { withoutCommands } from "../text/hints";
import { isTask } from "./tasks";

/** What a task that has succeeded has done. */
export function outcomeOf(task: Task): string {
  if (isTask(task, "land") && task.output) {
    const { base, commit, dir } = task.output;
    const place = task.input.into ? `${base} of ${dir}` : base;
    return commit ? `Landed in ${place}.` : `${place} has all of it already.`;
  }
  if (isTask(task, "sync") && task.output) {
    const { base, files } = task.output;
    return files.length > 0 ? `Merged ${base}: ${nameSome(files, 10)}` : `It has all of ${base} already.`;
  }
  if (isTask(task, "publish")) return "Published.";
  if (isTask(task, "move")) return `Moved to ${task.input.to}.`;
  if (isTask(task, "rescue") && task.output) {
    const {
      backed_up_turn: turn,
      session: { machine, dir, lane },
    } = task.output;
    return `It goes on from turn ${turn} on ${machine}, in ${lane ? `a lane of ${lane.repo}` : dir}.`;
  }
  if (isTask(task, "add_machine") || isTask(task, "connect_machine")) return `${task.input.name} is connected.`;
  if (isTask(task, "run")) return "It has started.";
  // The last step of a removal says if the lane could not be kept.
  const lastStep = withoutCommands(
    task.step?.replace(/^drover restore \S+ brings it back/, "It can be restored") ?? "",
  );
  return `${task.command === "remove" ? "Removed" : "Archived"}. ${lastStep}`.trim();
}
