import { fieldsOf, textOf } from "../api/json";
import { Pill } from "../parts/Pill";
import { ToolInput } from "../tools/ToolInput";
import { subjectOf } from "../tools/subject";
import { questionsOf } from "./decisions";
import { GrantFields } from "./GrantFields";
import type { OpenAsk } from "./open-asks";
import { QuestionFields } from "./QuestionFields";

export const headlineOf = ({ ask }: OpenAsk): string =>
  ask.kind === "question" ? "A question" : ask.kind === "plan" ? "A plan" : ask.tool_name;

/** All that is asked, since nobody should allow what they can't see. */
export function AskSubject({ open, namesAsker }: { open: OpenAsk; namesAsker: boolean }) {
  const { ask, asker } = open;
  const input = fieldsOf(ask.input);
  return (
    <>
      <header>
        <strong>{headlineOf(open)}</strong>
        {ask.tool_name !== "Bash" && <code>{subjectOf(input, asker.dir)}</code>}
        {input.prod === true && <Pill state="failed">production</Pill>}
        {namesAsker && <a href={asker.href}>{asker.name}</a>}
      </header>
      {ask.kind === "question" ? (
        questionsOf(ask).map((question, at) => <QuestionFields key={at} question={question} at={at} />)
      ) : (
        <ToolInput name={ask.tool_name} input={input} />
      )}
      {textOf(input.approval_warning) && <p class="warning">{textOf(input.approval_warning)}</p>}
      {ask.kind === "grant" && <GrantFields ask={ask} />}
    </>
  );
}
