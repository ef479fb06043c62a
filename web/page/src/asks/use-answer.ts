import { useRef, useState } from "preact/hooks";
import { act } from "../api/act";
import type { Ask } from "../api/types";
import { mayAnswer } from "../device/credential";
import { toast } from "../state/toasts";
import { forgetCards } from "./attention";
import { acceptance, type Decision } from "./decisions";
import { forgetWords, wordsFor } from "./kept-words";

export interface Action {
  /** The letter that selects it. */
  key: string;
  label: string;
  isPrimary?: boolean;
  run(form: HTMLFormElement): unknown;
}

/** "Always…" and "Deny…" each lead to a second step. */
export type Step = "first" | "always" | "reason";

/** The buttons of an ask's card, and what they lead to. */
export function useAnswer(ask: Ask) {
  const [step, setStep] = useState<Step>(wordsFor(ask.ask_id).reason ? "reason" : "first");
  const [isIncomplete, setIsIncomplete] = useState(false);
  const isAnswered = useRef(false);

  const send = async (decision: Decision) => {
    isAnswered.current = true;
    forgetCards();
    const receipt = await act("answer", { ask: ask.ask_id, ...decision });
    isAnswered.current = Boolean(receipt);
    if (receipt) forgetWords();
    if (receipt?.in_outbox) toast("Your answer waits in the outbox until the machine is back.");
  };
  const accept = (form: HTMLFormElement) => {
    const decision = acceptance(ask, new FormData(form));
    setIsIncomplete(!decision);
    return decision && form.reportValidity() && send(decision);
  };
  const deny = (form: HTMLFormElement) =>
    send({ decision: "deny", reason: String(new FormData(form).get("reason") ?? "").trim() || undefined });

  const back = { key: "n", label: "Back", run: () => setStep("first") };
  const actions = (): Action[] => {
    if (step === "always")
      return [
        back,
        { key: "y", label: "Always allow", isPrimary: true, run: () => send({ decision: "allow", always: true }) },
      ];
    if (step === "reason") return [back, { key: "y", label: "Deny", isPrimary: true, run: deny }];
    if (ask.kind === "question")
      return [
        { key: "y", label: "Answer", isPrimary: true, run: accept },
        { key: "n", label: "Decline", run: deny },
      ];
    if (ask.options.length === 0) return [];
    return [
      { key: "y", label: "Allow", isPrimary: true, run: accept },
      ...(ask.options.includes("always") ? [{ key: "a", label: "Always…", run: () => setStep("always") }] : []),
      { key: "n", label: "Deny", run: deny },
      { key: "r", label: "Say why…", run: () => setStep("reason") },
    ];
  };
  return { step, actions: mayAnswer.value ? actions() : [], isIncomplete, isAnswered };
}
