// Whether a card has been on screen, and in one place, for long enough to be seen.

import { signal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";

/** Longer than a double click, and than it takes to notice that the page has changed. */
const PAUSE_MS = 600;
/** Anything on the page may move a card, so its place is looked at this often while there is one. */
const LOOK_MS = 100;

interface Place {
  onScreen: string;
  onPage: string;
}

/** The cards in view, by their `data-shows`. */
let inView = new Map<string, Place & { since: number }>();
/** The cards that have been seen, as one text. */
const seen = signal("");

/** Where its buttons are. Undefined while it is out of view. */
function placeOf(card: Element): Place | undefined {
  const whole = card.getBoundingClientRect();
  const room = card.closest(".pending, main")?.getBoundingClientRect();
  const isCovered = document.hidden || document.querySelector("dialog[open]");
  if (isCovered || !room || whole.bottom <= room.top || whole.top >= room.bottom) return undefined;
  let scrolled = 0;
  for (let outer = card.parentElement; outer; outer = outer.parentElement) scrolled += outer.scrollTop;
  const left = Math.round(whole.left);
  return { onScreen: `${left} ${Math.round(whole.bottom)}`, onPage: `${left} ${Math.round(whole.bottom + scrolled)}` };
}

const hasRested = (shows: string) => performance.now() - (inView.get(shows)?.since ?? Infinity) >= PAUSE_MS;

export function trackCards(): void {
  const earlier = inView;
  inView = new Map();
  for (const card of document.querySelectorAll("[data-shows]")) {
    const shows = card.getAttribute("data-shows") ?? "";
    const place = placeOf(card);
    if (!place) continue;
    const known = earlier.get(shows);
    // The reader's eye follows a card that has only been scrolled.
    const isSteady = known && (known.onScreen === place.onScreen || known.onPage === place.onPage);
    inView.set(shows, { ...place, since: isSteady ? known.since : performance.now() });
  }
  seen.value = [...inView.keys()].filter(hasRested).join("\n");
}

/** After an answer, every card has to be looked at anew. */
export function forgetCards(): void {
  inView.clear();
  trackCards();
}

let cardCount = 0;
let timer = 0;

/** For the card whose `data-shows` this is. Its component is drawn again when the answer changes. */
export function useIsSeen(shows: string): () => boolean {
  void seen.value;
  useLayoutEffect(() => {
    if (cardCount++ === 0) timer = window.setInterval(trackCards, LOOK_MS);
    return () => {
      inView.delete(shows);
      if (--cardCount === 0) clearInterval(timer);
    };
  }, [shows]);
  return () => hasRested(shows);
}

export const isLetter = (event: KeyboardEvent): boolean =>
  [...(event.key ?? "")].length === 1 && !event.ctrlKey && !event.metaKey;

/** The latest letter or paste, and the one before it. */
let latest: Event | undefined;
let previous: Event | undefined;
let hasTypedHere = false;

/** Whether this key is part of a run of typing. Moving with `j` and `k` is none. */
export function isAmidTyping(event: KeyboardEvent): boolean {
  return event.repeat || event.timeStamp - (previous?.timeStamp ?? -Infinity) < PAUSE_MS;
}

/** Whether anything was typed since the focus last moved. A space in prose would press a button that has it. */
export const hasTypedSinceFocus = (): boolean => hasTypedHere;

function noteTyping(event: Event): void {
  const key = event instanceof KeyboardEvent ? event.key : "";
  previous = latest;
  if (key !== "j" && key !== "k") latest = event;
  hasTypedHere ||= key !== " ";
}

addEventListener("keydown", (event) => isLetter(event) && noteTyping(event), true);
addEventListener("paste", noteTyping, true);
addEventListener("focusin", () => (hasTypedHere = false), true);
// A card may have moved since the last look.
addEventListener("click", trackCards, true);
document.addEventListener("visibilitychange", trackCards);
