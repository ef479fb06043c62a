import { call } from "../api/call";
import type { Subject } from "../api/types";
import { useQuery } from "../api/use-query";
import { Field } from "../parts/Field";
import { type Fields, FormDialog } from "../parts/FormDialog";
import { Loaded } from "../parts/Loaded";
import { TextInput } from "../parts/TextInput";
import { now } from "../state/clock";
import { go, sessionHref } from "../state/route";
import { ago, joined } from "../text/figures";

/** Takes over a conversation that was begun outside drover. */
export function AdoptDialog({ subject }: { subject: Subject }) {
  const found = useQuery("conversations", subject);
  const adopt = async ({ conversation = "", name }: Fields) =>
    go(sessionHref((await call("adopt", { ...subject, native_id: conversation, name })).id));
  return (
    <FormDialog
      title={`Adopt a conversation of ${subject.agent} on ${subject.machine}`}
      action="Adopt"
      isDisabled={!found.value?.length}
      submit={adopt}
    >
      <p>
        It becomes a session in its own folder, in the mode {subject.mode}, with no sandbox or backup. Close it in the
        agent's program first.
      </p>
      <Loaded query={found}>
        {(conversations) => (
          <div class="conversations" role="radiogroup" aria-label="Conversations">
            {conversations.map(({ native_id: id, title, dir, updated_at: updatedAt }) => (
              <label key={id} class="choice">
                <input type="radio" name="conversation" value={id} required />
                <span>
                  <span class="title">{title || id}</span>
                  <small>{joined(dir, updatedAt && ago(now() - updatedAt))}</small>
                </span>
              </label>
            ))}
            {conversations.length === 0 && <p class="quiet">There is none that drover doesn't have already.</p>}
          </div>
        )}
      </Loaded>
      <Field label="Name">
        <TextInput name="name" placeholder="automatic" />
      </Field>
    </FormDialog>
  );
}
