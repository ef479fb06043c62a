import type { FileChange } from "../api/types";
import { inert } from "../text/inert";

const MODES = new Map([
  ["100644", "a plain file"],
  ["100755", "executable"],
  ["120000", "a link"],
  ["160000", "a submodule"],
]);

function factsOf({ old_mode: before, new_mode: after, old_path: oldPath }: FileChange): string[] {
  const kind = (mode: string) => MODES.get(mode) ?? mode;
  const mode = after ?? before ?? "";
  const isRetyped = before && after && before !== after;
  const listed = [
    !before && "new",
    !after && "deleted",
    oldPath && "renamed",
    isRetyped ? `was ${kind(before)}, is ${kind(after)}` : mode !== "100644" && kind(mode),
  ];
  return listed.filter((fact) => typeof fact === "string");
}

/** A changed file's name, what became of it, and how many of its lines changed. */
export function FileName({ file }: { file: FileChange }) {
  const { path, old_path: oldPath, lines } = file;
  return (
    <span class="file-name">
      <code>{inert(oldPath ? `${oldPath} → ${path}` : path)}</code>
      <span class="facts">
        {factsOf(file).map((fact) => (
          <span key={fact}>{fact}</span>
        ))}
      </span>
      {!!lines?.added && <span class="is-added">+{lines.added}</span>}
      {!!lines?.removed && <span class="is-removed">−{lines.removed}</span>}
    </span>
  );
}
