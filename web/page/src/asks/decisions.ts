// What an ask's form amounts to.

import { fieldsOf, itemsOf, textOf } from "../api/json";
import type { Answer, Ask, Scope } from "../api/types";

/** An answer without the ask that it is for. */
export type Decision = Answer extends infer Each ? (Each extends Answer ? Omit<Each, "ask"> : never) : never;

export interface Question {
  text: string;
  header: string;
  takesSeveral: boolean;
  options: { label: string; description: string }[];
}

export function questionsOf(ask: Ask): Question[] {
  const questions = itemsOf(fieldsOf(ask.input).questions).map(fieldsOf);
  return questions.map(({ question, header, multiSelect, options }) => ({
    text: textOf(question),
    header: textOf(header),
    takesSeveral: multiSelect === true,
    options: itemsOf(options)
      .map(fieldsOf)
      .map(({ label, description }) => ({ label: textOf(label), description: textOf(description) })),
  }));
}

const MINUTE_MS = 60_000;

export function termsOf(ask: Ask): { scopes: string[]; minutes: number } {
  const { scopes, duration_ms: duration } = fieldsOf(ask.input);
  return { scopes: itemsOf(scopes).map(textOf), minutes: Math.ceil(Number(duration) / MINUTE_MS) };
}

/** A line answers each question. Undefined while one has no answer. */
function answerOf(ask: Ask, form: FormData): Decision | undefined {
  const lines = questionsOf(ask).map((_, at) => {
    const parts = [...form.getAll(`choice${at}`), form.get(`own${at}`) ?? ""];
    return parts
      .map((part) => String(part).replaceAll(/\s+/g, " ").trim())
      .filter(Boolean)
      .join(", ");
  });
  return lines.every(Boolean) ? { decision: "answer", text: lines.join("\n") } : undefined;
}

/** For the card's main button. */
export function acceptance(ask: Ask, form: FormData): Decision | undefined {
  if (ask.kind === "question") return answerOf(ask, form);
  if (ask.kind !== "grant") return { decision: "allow" };
  const scopes = form.getAll("scope") as Scope[];
  return scopes.length > 0 ? { decision: "allow", scopes, for_ms: Number(form.get("minutes")) * MINUTE_MS } : undefined;
}
