// Colours code. The highlighter gives a tree, so its text never passes through HTML.

import { common, createLowlight } from "lowlight";
import type { ComponentChildren } from "preact";

const highlighter = createLowlight(common);

/** Larger code stays plain, since colouring it would hold the page up. */
const MOST_LETTERS = 60_000;

type Node = ReturnType<typeof highlighter.highlight>["children"][number];

/** The highlighter knows most languages by their files' ending too. */
export const languageOf = (path: string): string => path.split(/[./]/).at(-1)?.toLowerCase() ?? "";

/** Gives each line's content. */
export function highlight(lines: string[], language: string): ComponentChildren[] {
  const code = lines.join("\n");
  if (lines.length === 0 || code.length > MOST_LETTERS || !highlighter.registered(language)) return lines;
  const coloured: ComponentChildren[][] = [[]];
  const add = (node: Node, kind: string) => {
    if (node.type === "element")
      node.children.forEach((child) => add(child, [node.properties.className].flat().join(" ")));
    if (node.type !== "text") return;
    node.value.split("\n").forEach((text, index) => {
      if (index > 0) coloured.push([]);
      coloured.at(-1)?.push(kind ? <span class={kind}>{text}</span> : text);
    });
  };
  highlighter.highlight(language, code).children.forEach((node) => add(node, ""));
  return coloured;
}
