import { useRef } from "preact/hooks";
import type { SessionView } from "../../api/types";
import { useQuery } from "../../api/use-query";
import { Field } from "../../parts/Field";
import { type Fields, FormDialog } from "../../parts/FormDialog";
import { Loaded } from "../../parts/Loaded";
import { TextInput } from "../../parts/TextInput";
import { commentsOf } from "../../review/comments";
import { FileName } from "../../review/FileName";
import { shownReview } from "../../review/shown";
import { nameSome, plural } from "../../text/figures";
import { leftOut } from "../../text/left-out";
import { startAndFollow } from "../follow-task";
import { conflictsOf, placeOf } from "../standing";
import { KeptText } from "../../parts/KeptText";
import { typedDeliveryOf } from "../typed-delivery";

const SQUASH = new Map([
  ["one", true],
  ["each", false],
]);

interface Props {
  session: SessionView;
  command: "land" | "publish";
  skipsChecks?: boolean;
}

/** Lands or publishes the changes that the open review showed, or else those that it lists itself, and no others. */
export function DeliverDialog({ session, command, skipsChecks }: Props) {
  const { id, lane } = session;
  const shown = useRef(shownReview.peek());
  const listed = useQuery("list_changes", shown.current ? undefined : { session: id });
  shown.current ??= listed.value;
  const review = shown.current;
  const unsent = commentsOf(id).value.length;

  const { typed, checkout } = typedDeliveryOf(id);
  const conflicts = conflictsOf(session);
  const submit = ({ message, into, commits = "", skip, draft }: Fields) => {
    const common = { session: id, message, reviewed: review?.version };
    if (command === "publish") return startAndFollow(command, { ...common, draft: Boolean(draft), if_unpushed: "ask" });
    return startAndFollow(command, {
      ...common,
      into,
      squash: SQUASH.get(commits),
      skip_checks: Boolean(skip),
      interactive: true,
    });
  };
  const isLanding = command === "land";
  const place = checkout.value.trim() ? { machine: "local", dir: checkout.value.trim() } : lane?.home;
  return (
    <FormDialog
      title={isLanding ? `Land ${session.name} in ${lane?.base}?` : `Publish ${session.name}?`}
      action={isLanding ? "Land" : "Publish"}
      isDisabled={!review}
      submit={submit}
    >
      <p class="quiet">
        {isLanding
          ? `It is checked, and merged into ${placeOf(place)}.`
          : `${lane?.branch} is pushed, and gets a pull request.`}
      </p>
      <Loaded query={review ? { value: review } : listed}>
        {({ files, ...rest }) => (
          <>
            <ul class="delivered" tabIndex={0} aria-label="Files">
              {files.map((file) => (
                <li key={file.id} class="row">
                  <FileName file={file} />
                  {review?.fresh?.includes(file.id) && <span class="warning">changed during your review</span>}
                </li>
              ))}
              {files.length === 0 && <li class="quiet">The lane has no new changes.</li>}
            </ul>
            {leftOut(rest) && <p class="warning">These go along unseen, since they are {leftOut(rest)}</p>}
          </>
        )}
      </Loaded>
      {conflicts.length > 0 && <p class="warning">Settle the conflict in {nameSome(conflicts, 10)} first.</p>}
      {unsent > 0 && <p class="warning">You have not sent {plural(unsent, "comment")}.</p>}
      <Field label="Commit message">
        <KeptText name="message" rows={2} placeholder="The agent drafts it" text={typed} />
      </Field>
      {isLanding && (
        <>
          <Field label="Commits">
            <select name="commits">
              <option value="">As the project has it</option>
              <option value="one">Squash them into one</option>
              <option value="each">Keep each</option>
            </select>
          </Field>
          <Field label="Into a local checkout">
            <TextInput
              name="into"
              placeholder="the one it came from"
              value={checkout.value}
              onText={(text) => (checkout.value = text)}
            />
          </Field>
        </>
      )}
      <label class="choice">
        <input type="checkbox" name={isLanding ? "skip" : "draft"} defaultChecked={skipsChecks} />
        {isLanding ? "Leave the project's checks out" : "As a draft"}
      </label>
    </FormDialog>
  );
}
