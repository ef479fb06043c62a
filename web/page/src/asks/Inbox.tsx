import { useEffect } from "preact/hooks";
import { takesText } from "../composer/focus";
import { Empty } from "../parts/Empty";
import { Page } from "../parts/Page";
import { AskCard } from "./AskCard";
import { openAsks } from "./open-asks";

const KEYS = [
  ["j k", "next, previous"],
  ["y a n", "select allow, always, deny"],
  ["1–9", "select an option"],
  ["Ctrl+Enter", "confirm"],
  ["o", "open"],
];

const cards = () => [...document.querySelectorAll<HTMLElement>(".ask")];

function moveFocus(event: KeyboardEvent): void {
  const by = { j: 1, k: -1 }[event.key];
  if (by && !takesText(event.target))
    cards()[cards().findIndex((card) => card.contains(document.activeElement)) + by]?.focus();
}

/** Every open ask and request for access. */
export function Inbox() {
  useEffect(() => {
    addEventListener("keydown", moveFocus);
    return () => removeEventListener("keydown", moveFocus);
  }, []);
  useEffect(() => {
    if (document.activeElement?.matches("body, nav a[aria-current]")) cards()[0]?.focus();
  });
  return (
    <Page title="Inbox">
      {openAsks.value.length === 0 ? (
        <Empty headline="Nobody needs you">Asks and requests for access come here.</Empty>
      ) : (
        <div class="stack">
          <p class="keys">
            {KEYS.map(([key, meaning]) => (
              <span key={key}>
                <kbd>{key}</kbd> {meaning}
              </span>
            ))}
          </p>
          {openAsks.value.map((open) => (
            <AskCard key={open.key} open={open} namesAsker />
          ))}
        </div>
      )}
    </Page>
  );
}
