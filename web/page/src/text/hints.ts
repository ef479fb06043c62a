// The host words its hints for the command line. The page leaves those parts out, and offers the action instead.

const FLAG_OR_COMMAND = /(^|[\s(])--?[a-z]|\bdrover (?!web\b)[a-z]/;

export function withoutCommands(hint: string): string {
  const clauses = hint.split(/;\s+|\n/).filter((clause) => !FLAG_OR_COMMAND.test(clause));
  return clauses.join("; ").replace(/^(or|then) /, "");
}

/** A notice of the host's, such as `warning: …` with a `hint: …` below it. */
export function readNotice(notice: string): { message: string; hint: string } {
  const [message = "", hint = ""] = notice.replace(/^warning: /, "").split(/\n\s*hint: /);
  return { message, hint: withoutCommands(hint) };
}
