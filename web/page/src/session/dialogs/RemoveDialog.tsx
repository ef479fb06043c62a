import type { SessionView } from "../../api/types";
import { FormDialog } from "../../parts/FormDialog";
import { sessions } from "../../state/mirror";
import { go, route } from "../../state/route";
import { nameSome, plural } from "../../text/figures";
import { startAndFollow } from "../follow-task";
import { hasTurn } from "../standing";

interface Props {
  session: SessionView;
  command: "remove" | "archive";
  /** Why the host has refused. The user may then insist. */
  refusal?: string;
}

function consequences({ session, command }: Props): string[] {
  const { lane, machine } = session;
  const others = [...sessions.value.values()].filter((other) => other.id !== session.id && !other.archived);
  const sharer = lane && others.find((other) => other.machine === machine && other.lane?.root === lane.root);
  const children = others
    .filter((other) => other.parent === session.id && other.state !== "done")
    .map(({ name }) => name);
  const files = lane?.files ?? [];
  const isRemoval = command === "remove";
  const listed = [
    hasTurn(session) && "Its running turn is ended.",
    session.queued > 0 && `Its queue of ${plural(session.queued, "prompt")} doesn't run.`,
    children.length > 0 && `The sessions that it has started are stopped: ${nameSome(children, 5)}.`,
    isRemoval
      ? `Its transcript of ${plural(session.turn, "turn")} goes${lane && !sharer ? ", and comes back only with its lane" : " for good"}.`
      : "Its transcript stays, and search still finds it.",
    sharer && `Its lane stays, since ${sharer.name} works there too.`,
    lane &&
      !sharer &&
      `Its lane ${lane.branch} on ${machine} goes, with its ignored files. It can be restored for a week, if the machine has room.`,
    lane && !sharer && files.length > 0 && `Not in ${lane.base}: ${nameSome(files, 10)}.`,
    !lane && !session.archived && `The files in ${session.dir} stay as they are.`,
  ];
  return listed.filter((line) => typeof line === "string");
}

export function RemoveDialog(props: Props) {
  const { session, command, refusal } = props;
  const verb = command === "remove" ? "Remove" : "Archive";
  const leave = () => command === "remove" && route.value.id === session.id && go("#/sessions");
  const submit = () => startAndFollow(command, { session: session.id, force: Boolean(refusal) }, leave);
  return (
    <FormDialog
      title={`${verb} ${session.name}?`}
      action={refusal ? `${verb} anyway` : verb}
      isDangerous={command === "remove" || Boolean(refusal)}
      submit={submit}
    >
      {refusal && <p class="trouble">{refusal}</p>}
      <ul>
        {consequences(props).map((line) => (
          <li key={line}>{line}</li>
        ))}
      </ul>
    </FormDialog>
  );
}
