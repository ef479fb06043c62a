import { useEffect, useState } from "preact/hooks";
import { call, failureOf } from "../api/call";
import type { Failure, FileChange, Input, PatchPiece } from "../api/types";
import { type Line, parsePatch } from "../diff/lines";

const RETRY_MS = 4000;

/** Files load one by one, since each costs the machine a look at all of the worktree. */
let previous: Promise<unknown> = Promise.resolve();

async function load(input: Input<"diff_file">, isWanted: () => boolean): Promise<Line[] | undefined> {
  let patch = "";
  for (let offset: number | null | undefined = 0; typeof offset === "number";) {
    if (!isWanted()) return undefined;
    const piece: PatchPiece = await call("diff_file", { ...input, offset });
    patch += piece.text;
    offset = piece.next;
  }
  return parsePatch(patch);
}

interface Loaded {
  /** The change that these are the lines of. */
  id?: string;
  lines?: Line[];
  failure?: Failure;
}

/** Loads while it `isNear`. The lines of the file's last change stay until those of the new one have come. */
export function useFileLines(session: string, turn: number | undefined, file: FileChange, isNear: boolean): Loaded {
  const [loaded, setLoaded] = useState<Loaded>({});
  const [tries, setTries] = useState(0);
  const isNeeded = isNear && loaded.id !== file.id;
  useEffect(() => {
    if (!isNeeded) return undefined;
    let isWanted = true;
    let timer = 0;
    previous = previous
      .then(() => load({ session, turn, file }, () => isWanted))
      .then((lines) => lines && setLoaded({ id: file.id, lines }))
      .catch((thrown) => {
        if (!isWanted) return;
        const failure = failureOf(thrown);
        // The next listing brings the file as it is now.
        if (failure.code !== "outdated") setLoaded((earlier) => ({ ...earlier, failure }));
        timer = window.setTimeout(() => setTries(tries + 1), RETRY_MS);
      });
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [isNeeded, file.id, tries]);
  return loaded;
}
