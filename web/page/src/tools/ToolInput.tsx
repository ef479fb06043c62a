// Every agent's tools come under the same names, so this knows no agent.

import type { ComponentChildren } from "preact";
import { fieldsOf, itemsOf, textOf } from "../api/json";
import { Markdown } from "../markdown/Markdown";
import { Output } from "../parts/Output";
import { Replacement } from "./Replacement";
import { TodoList } from "./TodoList";

/** The host's own asks. Their description says all, and its first line is their subject. */
const DESCRIBED = new Set(["Access", "Land", "Delegate", "Approve", "Terminal", "drover"]);

/** The tool's own view, and the fields that this or the card's head shows. */
function viewOf(name: string, input: Record<string, unknown>): [ComponentChildren, string[]] {
  const path = textOf(input.file_path);
  switch (name) {
    case "Write":
      return [<Replacement path={path} edit={{ new_string: input.content }} />, ["file_path", "content"]];
    case "Edit":
      return [<Replacement path={path} edit={input} />, ["file_path", "old_string", "new_string", "replace_all"]];
    case "MultiEdit":
      return [
        itemsOf(input.edits).map((edit, at) => <Replacement key={at} path={path} edit={fieldsOf(edit)} />),
        ["file_path", "edits"],
      ];
    case "TodoWrite":
      return [<TodoList todos={itemsOf(input.todos)} />, ["todos"]];
    case "Bash":
      return [<Output label="Command" text={textOf(input.command)} />, ["command", "description"]];
  }
  if (textOf(input.plan)) return [<Markdown text={textOf(input.plan)} />, ["plan"]];
  if (!DESCRIBED.has(name) || !textOf(input.description)) return [null, []];
  return [
    <Output label="Details" text={textOf(input.description).split("\n").slice(1).join("\n")} />,
    Object.keys(input),
  ];
}

/** All that a call is about to do. */
export function ToolInput({ name, input }: { name: string; input: Record<string, unknown> }) {
  const [view, shown] = viewOf(name, input);
  const rest = Object.entries(input).filter(([key]) => key !== "approval_warning" && !shown.includes(key));
  return (
    <>
      {view}
      {rest.length > 0 && (
        <Output
          label="Input"
          text={rest.map(([key, value]) => `${key}: ${JSON.stringify(value, null, 2)}`).join("\n")}
        />
      )}
    </>
  );
}
