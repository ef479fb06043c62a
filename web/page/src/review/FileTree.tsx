import type { FileChange } from "../api/types";
import { Button } from "../parts/Button";

interface Props {
  files: FileChange[];
  /** The folder that they are all in, with its slash. */
  prefix?: string;
  show(file: FileChange): void;
}

/** The longest folder that all of these are in. */
function sharedFolder(files: FileChange[]): string {
  let folder = files[0]?.path.replace(/[^/]*$/, "") ?? "";
  while (!files.every(({ path }) => path.startsWith(folder))) folder = folder.replace(/[^/]*\/$/, "");
  return folder;
}

const markOf = (file: FileChange) => (!file.old_mode ? "A" : !file.new_mode ? "D" : file.old_path ? "R" : "M");

export function FileTree({ files, prefix = "", show }: Props) {
  const groups = Map.groupBy(files, ({ path }) => /^[^/]*\/?/.exec(path.slice(prefix.length))?.[0] ?? "");
  return (
    <ul>
      {[...groups].map(([name, inside]) => {
        if (name.endsWith("/")) {
          const folder = sharedFolder(inside);
          return (
            <li key={name}>
              <span class="quiet">{folder.slice(prefix.length)}</span>
              <FileTree files={inside} prefix={folder} show={show} />
            </li>
          );
        }
        return inside.map((file) => (
          <li key={file.id}>
            <Button onPress={() => show(file)}>
              <span class={`mark is-${markOf(file)}`} aria-hidden="true">
                {markOf(file)}
              </span>
              {name}
            </Button>
          </li>
        ));
      })}
    </ul>
  );
}
