// What the user has typed into an ask outlasts a reload. Only the latest ask's words are kept.

import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { stored } from "../state/stored";

const NOTHING = { askId: "", fields: {} as Record<string, string> };
const kept = stored("ask", NOTHING);

export const wordsFor = (askId: string): Record<string, string> =>
  kept.peek().askId === askId ? kept.peek().fields : {};

export function forgetWords(): void {
  kept.value = NOTHING;
}

/** Puts the words back whenever `step` changes. Returns the form's handler for `input`. */
export function useKeptWords(askId: string, form: RefObject<HTMLFormElement | null>, step: string): () => void {
  const inputs = () => [...(form.current?.querySelectorAll("input") ?? [])].filter(({ type }) => type === "text");
  useLayoutEffect(() => {
    for (const input of inputs()) input.value ||= wordsFor(askId)[input.name] ?? "";
  }, [askId, step]);
  return () => {
    kept.value = { askId, fields: Object.fromEntries(inputs().map(({ name, value }) => [name, value])) };
  };
}
