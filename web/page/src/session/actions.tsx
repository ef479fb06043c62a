// What can be done to a session. The menu and the slash commands both come from this list.

import type { ComponentType } from "preact";
import { act } from "../api/act";
import { failureOf } from "../api/call";
import type { Capabilities, SessionView } from "../api/types";
import type { ChoiceName } from "../choices/Choices";
import { PortDialog } from "../ports/PortDialog";
import { openDialog } from "../state/dialog";
import { machines } from "../state/mirror";
import { go, sessionHref } from "../state/route";
import { showFailure, toast } from "../state/toasts";
import { BranchDialog } from "./dialogs/BranchDialog";
import { DeliverDialog } from "./dialogs/DeliverDialog";
import { GiveUpMoveDialog } from "./dialogs/GiveUpMoveDialog";
import { HandoffDialog } from "./dialogs/HandoffDialog";
import { LimitDialog } from "./dialogs/LimitDialog";
import { MoveDialog } from "./dialogs/MoveDialog";
import { ReleaseDialog } from "./dialogs/ReleaseDialog";
import { RemoveDialog } from "./dialogs/RemoveDialog";
import { RenameDialog } from "./dialogs/RenameDialog";
import { RescueDialog } from "./dialogs/RescueDialog";
import { RewindDialog } from "./dialogs/RewindDialog";
import { StopDialog } from "./dialogs/StopDialog";
import { WhyDialog } from "./dialogs/WhyDialog";
import { WireDialog } from "./dialogs/WireDialog";
import { startAndFollow } from "./follow-task";
import { canBeRescued, hasTurn } from "./standing";

export interface SessionAction {
  /** That of its slash command. */
  name: string;
  label: string;
  run(): unknown;
}

export async function choose(session: SessionView, name: ChoiceName, value: string): Promise<void> {
  if (!value) return toast(`The ${name} stays ${session[name]}. A session can switch to another, but not to none.`);
  const changed = await act("set", { session: session.id, [name]: value });
  if (changed && hasTurn(changed)) toast("It holds from the next turn on.");
}

/** A flag that is not known rules nothing out, and the host then has the last word. */
export function actionsFor(session: SessionView, flags: Capabilities = {}): SessionAction[] {
  const { id, state, lane, archived } = session;
  const input = { session: id };
  const show = (Dialog: ComponentType<{ session: SessionView }>) => () => openDialog(<Dialog session={session} />);
  const remove = {
    name: "remove",
    label: "Remove…",
    run: () => openDialog(<RemoveDialog session={session} command="remove" />),
  };
  if (archived)
    return [{ name: "restore", label: "Restore", run: () => act("restore", { removed: session.name }) }, remove];
  const sync = () => startAndFollow("sync", input).catch((thrown) => showFailure(failureOf(thrown)));
  const canBranch = flags.can_branch !== false && session.turn > 0;
  const listed: (SessionAction | false | null | undefined)[] = [
    lane && { name: "land", label: "Land…", run: () => openDialog(<DeliverDialog session={session} command="land" />) },
    lane && {
      name: "publish",
      label: "Publish…",
      run: () => openDialog(<DeliverDialog session={session} command="publish" />),
    },
    lane && { name: "sync", label: `Merge ${lane.base} into the lane`, run: sync },
    { name: "rename", label: "Rename…", run: show(RenameDialog) },
    canBranch && { name: "branch", label: "Branch…", run: show(BranchDialog) },
    canBranch && { name: "rewind", label: "Rewind…", run: show(RewindDialog) },
    flags.can_move !== false && machines.value.size > 1 && { name: "move", label: "Move…", run: show(MoveDialog) },
    Boolean(session.moving_to) && { name: "stay", label: "Give the move up…", run: show(GiveUpMoveDialog) },
    canBeRescued(session) && { name: "rescue", label: "Rescue…", run: show(RescueDialog) },
    { name: "handoff", label: "Hand to another agent…", run: show(HandoffDialog) },
    { name: "limits", label: "Account and limits…", run: show(LimitDialog) },
    { name: "forward", label: "Open a port…", run: show(PortDialog) },
    { name: "search", label: "Search this session", run: () => go(`#/search?session=${id}`) },
    session.terminal
      ? { name: "why", label: "Why this state?", run: show(WhyDialog) }
      : { name: "wire", label: "The agent's wire", run: show(WireDialog) },
    Boolean(session.native_id) && { name: "release", label: "Go on outside drover…", run: show(ReleaseDialog) },
    state === "paused" || state === "done"
      ? { name: "resume", label: "Resume", run: () => act("resume", input) }
      : { name: "pause", label: "Pause the queue", run: () => act("pause", input) },
    state !== "done" && {
      name: "stop",
      label: "Stop",
      run: hasTurn(session) ? show(StopDialog) : () => act("stop", input),
    },
    { name: "archive", label: "Archive…", run: () => openDialog(<RemoveDialog session={session} command="archive" />) },
    remove,
  ];
  return listed.filter((action) => !!action);
}

/** For slash commands only, since the tabs do the same. */
export function tabActions({ id }: SessionView): SessionAction[] {
  return [
    { name: "diff", label: "What has changed", run: () => go(sessionHref(id, "changes")) },
    { name: "shell", label: "A shell in its folder", run: () => go(sessionHref(id, "shell")) },
  ];
}
