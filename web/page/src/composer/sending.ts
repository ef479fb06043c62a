// Sends a prompt so that it is never lost and never runs twice. It is kept, with its key, until the host confirms it.

import { type Signal, signal } from "@preact/signals";
import { ulid } from "ulid";
import { call, failureOf, NO_REPLY } from "../api/call";
import { stored } from "../state/stored";
import { showFailure } from "../state/toasts";
import { type Draft, draftOf, forgetFiles, putBack, wordsOf } from "./draft";

export interface Outgoing extends Draft {
  /** Its `Idempotency-Key`, which becomes its `prompt_id`. */
  key: string;
  now: boolean;
  acceptsImages: boolean;
}

export const unconfirmedOf = (sessionId: string): Signal<Outgoing[]> => stored(`unconfirmed ${sessionId}`, []);

/** The keys of this tab's requests that wait for their reply. */
export const onTheirWay = signal<string[]>([]);
export const sentCount = signal(0);

function take(sessionId: string, key: string): Outgoing | undefined {
  const unconfirmed = unconfirmedOf(sessionId);
  const found = unconfirmed.value.find((prompt) => prompt.key === key);
  if (found) unconfirmed.value = unconfirmed.value.filter((prompt) => prompt !== found);
  return found;
}

/** Also for a prompt that the user gives up. */
export function confirmPrompt(sessionId: string, key: string): void {
  forgetFiles(take(sessionId, key)?.files ?? []);
}

/** Prompts go one after another, so that they keep their order. */
let previous: Promise<unknown> = Promise.resolve();

export async function deliver(sessionId: string, prompt: Outgoing): Promise<void> {
  const { key, now, acceptsImages } = prompt;
  if (onTheirWay.value.includes(key)) return;
  onTheirWay.value = [...onTheirWay.value, key];
  const sending = previous.then(async () =>
    call("send", { session: sessionId, ...(await wordsOf(prompt, acceptsImages)), now }, key),
  );
  previous = sending.catch(() => {});
  try {
    await sending;
    confirmPrompt(sessionId, key);
  } catch (thrown) {
    const failure = failureOf(thrown);
    const mayHaveArrived = [NO_REPLY, "host_down", "unauthorized"].includes(failure.code);
    const refused = !mayHaveArrived && take(sessionId, key);
    if (refused) {
      putBack(draftOf(sessionId), refused);
      showFailure(failure);
    }
  }
  onTheirWay.value = onTheirWay.value.filter((other) => other !== key);
}

export function sendPrompt(sessionId: string, draft: Draft, { now = false, acceptsImages = true } = {}): Promise<void> {
  const unconfirmed = unconfirmedOf(sessionId);
  const isRepeat = ({ key, text, files }: Outgoing) =>
    text === draft.text && files.length + draft.files.length === 0 && !onTheirWay.value.includes(key);
  const repeated = unconfirmed.value.find(isRepeat);
  const prompt = repeated ?? { ...draft, key: ulid(), now, acceptsImages };
  if (!repeated) unconfirmed.value = [...unconfirmed.value, prompt];
  sentCount.value++;
  return deliver(sessionId, prompt);
}

export const sendText = (sessionId: string, text: string): Promise<void> => sendPrompt(sessionId, { text, files: [] });
