import { textOf } from "../api/json";
import { inert } from "../text/inert";

/** The inputs that say the most about a call, in that order. */
const SUBJECTS = ["command", "file_path", "pattern", "url", "query", "description", "path"];

/** One line. A path inside `dir` is shown from there. */
export function subjectOf(input: Record<string, unknown>, dir: string): string {
  const subject = inert(SUBJECTS.map((key) => textOf(input[key])).find(Boolean) ?? "");
  return (subject.startsWith(`${dir}/`) ? subject.slice(dir.length + 1) : subject).split("\n", 1)[0] ?? "";
}
