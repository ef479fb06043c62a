import { useEffect, useState } from "preact/hooks";

export interface Choice {
  text: string;
  note?: string;
}

/** Gives the choices for a word that starts with `/` or `@`. */
export type Completer = (word: string) => Promise<Choice[]>;

const PAUSE_MS = 80;

/** The word before the caret, if it is a command at the start of the text, or a path. */
function wordAt(text: string, caret: number): string {
  const before = text.slice(Math.max(0, caret - 500), caret);
  return /^\/\/?[^\s/]*$/.exec(before)?.[0] ?? /(?<=^|\s)@\S*$/.exec(before)?.[0] ?? "";
}

export function useCompletion(text: string, caret: number, complete: Completer | undefined) {
  const word = complete ? wordAt(text, caret) : "";
  const [found, setFound] = useState({ word: "", choices: [] as Choice[] });
  const [selected, select] = useState(0);
  useEffect(() => {
    if (!word) return undefined;
    let isWanted = true;
    const timer = setTimeout(async () => {
      const choices = (await complete?.(word).catch(() => [])) ?? [];
      if (!isWanted) return;
      setFound({
        word,
        choices: choices.some((choice) => choice.text === word) && word.startsWith("/") ? [] : choices,
      });
      select(0);
    }, PAUSE_MS);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [word]);
  return {
    /** Those of an earlier word stay until the new ones come, so that the menu doesn't flicker. */
    choices: word && word.startsWith(found.word.slice(0, 1)) ? found.choices : [],
    isForThisWord: found.word === word,
    start: caret - word.length,
    selected,
    select,
    close: () => setFound({ word, choices: [] }),
  };
}
