// Slash commands: drover's own, and the completion of those, of the agent's, and of paths.

import { call } from "../api/call";
import type { SessionView } from "../api/types";
import type { Choice } from "../composer/use-completion";
import { choose, type SessionAction } from "./actions";
import { act } from "../api/act";

const CHOICES = ["mode", "model", "effort"] as const;

const ownChoices = (actions: SessionAction[]): Choice[] => [
  ...actions.map(({ name, label }) => ({ text: `/${name}`, note: label })),
  ...CHOICES.map((name) => ({ text: `/${name}`, note: `Set the ${name}, from the next turn` })),
];

export async function complete(session: SessionView, actions: SessionAction[], word: string): Promise<Choice[]> {
  if (word.startsWith("@")) {
    const paths = await call("find_paths", { session: session.id, text: word.slice(1) });
    return paths.map((path) => ({ text: /\s/.test(path) ? `@"${path}"` : `@${path}` }));
  }
  const own = ownChoices(actions);
  const offered = await call("session_commands", { session: session.id });
  // Where drover has a command of that name, the agent's takes a second slash.
  const agents = offered.map(({ name, description }) => ({
    text: `${own.some(({ text }) => text === `/${name}`) ? "//" : "/"}${name}`,
    note: description,
  }));
  return [...agents, ...own].filter(({ text }) => text.startsWith(word) || text.startsWith(`/${word}`));
}

type Entered = { prompt: string } | { run(): unknown } | { mistake: string };

export function readEntered(session: SessionView, actions: SessionAction[], text: string): Entered {
  const [, slashes, name = "", rest = ""] = /^(\/\/?)(\w+)(?:\s+(.*?))?\s*$/s.exec(text) ?? [];
  const action = actions.find((known) => known.name === name);
  const choice = CHOICES.find((known) => known === name);
  if (!action && !choice) return { prompt: text };
  if (slashes === "//") return { prompt: text.slice(1) };
  if (choice && /^\S+$/.test(rest)) return { run: () => choose(session, choice, rest) };
  if (action && !rest) return action;
  if (name === "rename") return { run: () => act("rename", { session: session.id, name: rest }) };
  return {
    mistake: `/${name} takes ${choice ? "one word" : "nothing"} after it. With a space in front, it is a prompt.`,
  };
}
