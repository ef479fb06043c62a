import { call } from "../../api/call";
import type { SessionView } from "../../api/types";
import { useQuery } from "../../api/use-query";
import { Field } from "../../parts/Field";
import { type Fields, FormDialog } from "../../parts/FormDialog";
import { TextInput } from "../../parts/TextInput";
import { stepsOf } from "../../start/options";

export function LimitDialog({ session }: { session: SessionView }) {
  const accounts =
    useQuery("accounts", { machine: session.machine, only: session.agent }).value?.map(({ account }) => account) ?? [];
  const set = async ({ account, steps }: Fields) =>
    (account || steps) && call("set", { session: session.id, account, on_limit: steps ? stepsOf(steps) : undefined });
  return (
    <FormDialog title="Account and limits" action="Set" submit={set}>
      <Field label="Go on under the account" help={`It runs under ${session.account ?? "the agent's own login"} now.`}>
        <TextInput name="account" placeholder="unchanged" suggestions={accounts} />
      </Field>
      <Field
        label="When a plan limit is hit"
        help="Accounts to go on under, then wait or fail, with commas between them."
      >
        <TextInput name="steps" placeholder="unchanged" suggestions={["wait", "fail", ...accounts]} />
      </Field>
    </FormDialog>
  );
}
