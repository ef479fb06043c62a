// Comments on the lines of a diff, and the prompt that they make. Each is stored as it is typed.

import type { Signal } from "@preact/signals";
import { ulid } from "ulid";
import type { Line } from "../diff/lines";
import { stored } from "../state/stored";

const LONGEST_QUOTE = 300;

export interface Comment {
  id: string;
  path: string;
  /** Absent for a comment on the whole file. */
  line?: Line;
  text: string;
}

export const commentsOf = (sessionId: string): Signal<Comment[]> => stored(`comments ${sessionId}`, []);

const numberOf = (line: Line) => line.new ?? line.old ?? 0;

/** The comment that takes the focus when it is drawn. */
export const newest: { id: string; selection?: [number, number] } = { id: "" };

export function addComment(comments: Signal<Comment[]>, path: string, line?: Line): void {
  const isThere = (other: Comment) => other.path === path && JSON.stringify(other.line) === JSON.stringify(line);
  const comment = comments.value.find(isThere) ?? { id: ulid(), path, line, text: "" };
  Object.assign(newest, { id: comment.id, selection: undefined });
  comments.value = [...comments.value.filter((other) => other !== comment && other.text.trim()), comment];
}

export function changeComment(comments: Signal<Comment[]>, id: string, change: Partial<Comment>): void {
  comments.value = comments.value.map((comment) => (comment.id === id ? { ...comment, ...change } : comment));
}

/** The comment's line as it stands now: the nearest with the same text. */
export function findLine({ line }: Comment, lines: Line[]): Line | undefined {
  if (!line) return undefined;
  const alike = lines.filter(
    ({ kind, text }) => text === line.text && (kind === "removed") === (line.kind === "removed"),
  );
  const distance = (other: Line) => Math.abs(numberOf(other) - numberOf(line));
  return alike.toSorted((one, other) => distance(one) - distance(other))[0];
}

export function placeOf({ path, line }: Comment): string {
  if (!line) return path;
  return line.kind === "removed" ? `${path}, on the removed line ${line.old}:` : `${path}:${line.new}`;
}

export function asPrompt(comments: Comment[]): string {
  const inOrder = comments.toSorted((one, other) =>
    placeOf(one).localeCompare(placeOf(other), "en", { numeric: true }),
  );
  const each = inOrder.map((comment) => {
    const quote = comment.line ? `> ${comment.line.text.trim().slice(0, LONGEST_QUOTE)}\n` : "";
    return `${placeOf(comment)}\n${quote}${comment.text.trim()}`;
  });
  return ["I have reviewed your changes. Address each of these comments.", ...each].join("\n\n");
}
