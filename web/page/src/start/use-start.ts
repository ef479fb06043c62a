import { useEffect, useRef } from "preact/hooks";
import { ulid } from "ulid";
import { failureOf } from "../api/call";
import type { AgentView } from "../api/types";
import { draftOf, EMPTY_DRAFT, forgetFiles, isEmpty, wordsOf } from "../composer/draft";
import { tasks } from "../state/mirror";
import { go, sessionHref } from "../state/route";
import { stored } from "../state/stored";
import { dismissFailures, showFailure, toast } from "../state/toasts";
import { dismissTask, isTask, startTask } from "../tasks/tasks";
import { readNotice } from "../text/hints";
import { change, commandOf, form, options } from "./form";

export const draft = draftOf("new session");

/** The start that is under way. If its reply is lost, the same choices start no second session. */
const attempt = stored<{ id: string; choices: string; text: string } | null>("start", null);

/** Starts a session, and opens it once it is there. Its prompt stays in the box until then. */
export function useStart() {
  const task = tasks.value.find(({ id }) => id === attempt.value?.id);
  const isPosting = useRef(false);
  useEffect(() => {
    if (!task?.has_ended || !isTask(task, "run")) return;
    const sent = attempt.value?.text;
    attempt.value = null;
    if (!task.output) return;
    forgetFiles(draft.value.files);
    if (draft.value.text === sent) draft.value = EMPTY_DRAFT;
    else draft.value = { text: draft.value.text, files: [] };
    change({ name: "" });
    task.notices.forEach((notice) => toast(readNotice(notice).message));
    void dismissTask(task);
    go(sessionHref(task.output.session_id));
  }, [task]);

  const start = async (agent: AgentView) => {
    if (task || isPosting.current) return;
    isPosting.current = true;
    dismissFailures("usage");
    try {
      const command = commandOf(form.value, options.value, agent.agent);
      const choices = JSON.stringify([command, draft.value.files]);
      const { text } = draft.value;
      const id = attempt.value?.choices === choices && attempt.value.text === text ? attempt.value.id : ulid();
      attempt.value = { id, choices, text };
      const prompt = isEmpty(draft.value)
        ? undefined
        : await wordsOf(draft.value, Boolean(agent.capabilities.accepts_images));
      await startTask("run", { ...command, prompt }, id);
    } catch (thrown) {
      showFailure(failureOf(thrown));
    }
    isPosting.current = false;
  };
  return { start, isStarting: Boolean(task) };
}
