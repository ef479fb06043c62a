import { useState } from "preact/hooks";
import type { TaskQuestion as Question } from "../api/types";
import { useIsSeen } from "../asks/attention";
import { Button } from "../parts/Button";
import { Output } from "../parts/Output";
import { takeStep } from "./tasks";

/** How the host and ssh end a question that takes a yes or a no. */
const YES_OR_NO = /\s*(\[y\/N\]|\(yes\/no[^)]*\)\??)\s*$/;

/** Such as whether to trust a project, or ssh's question for a password. */
export function TaskQuestion({ task, question }: { task: string; question: Question }) {
  const [typed, setTyped] = useState("");
  const isSeen = useIsSeen(question.id);
  const takesYes = YES_OR_NO.test(question.text);
  const answer = (text: string | null) => isSeen() && takeStep({ task, step: "answer", question: question.id, text });
  const onSubmit = (event: Event) => {
    event.preventDefault();
    void answer(typed);
  };
  return (
    <form class="stack" data-shows={question.id} onSubmit={onSubmit}>
      <Output label="Question" text={question.text.replace(YES_OR_NO, "")} />
      <div class="row">
        {!takesYes && (
          <input
            class="gap"
            {...(question.is_secret ? { type: "password" } : { type: "text" })}
            aria-label="Answer"
            autocomplete="off"
            onInput={({ currentTarget }) => setTyped(currentTarget.value)}
          />
        )}
        <Button class="primary" aria-disabled={!isSeen()} onPress={() => answer(takesYes ? "yes" : typed)}>
          {takesYes ? "Yes" : "Answer"}
        </Button>
        <Button aria-disabled={!isSeen()} onPress={() => answer(null)}>
          {takesYes ? "No" : "Decline"}
        </Button>
      </div>
    </form>
  );
}
