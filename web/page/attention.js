// Whether an ask has been on screen, and in one place, for long enough to be seen.

import { redraw } from "./dom.js";

/** Longer than a double click, and than it takes to notice that the page has changed. */
export const PAUSE_MS = 600;

/** @type {Map<string, { onScreen: string, onPage: string, since: number }>} The cards in view, by their `data-shows`. */
let inView = new Map();
let timer = 0;

/**
 * Where its buttons are. Undefined while it is out of view.
 * @param {Element} card
 */
function placeOf(card) {
  const whole = card.getBoundingClientRect();
  const room = card.closest(".transcript, main")?.getBoundingClientRect();
  if (document.hidden || !room || whole.bottom <= room.top || whole.top >= room.bottom) return undefined;
  let scrolled = 0;
  for (let outer = card.parentElement; outer; outer = outer.parentElement) scrolled += outer.scrollTop;
  const left = Math.round(whole.left);
  return { onScreen: `${left} ${Math.round(whole.bottom)}`, onPage: `${left} ${Math.round(whole.bottom + scrolled)}` };
}

/** Call it after each change of the page. */
export function trackCards() {
  const earlier = inView;
  inView = new Map();
  let isChanged = false;
  for (const card of document.querySelectorAll("[data-shows]")) {
    const shows = card.getAttribute("data-shows") ?? "";
    const place = placeOf(card);
    if (!place) continue;
    const known = earlier.get(shows);
    // The reader's eye follows a card that has only been scrolled.
    const isSteady = known && (known.onScreen === place.onScreen || known.onPage === place.onPage);
    inView.set(shows, { ...place, since: isSteady ? known.since : performance.now() });
    isChanged ||= !isSteady;
  }
  if (isChanged) lookAgain();
}

/** Draws the buttons as they are now, and again when their wait is over. */
function lookAgain() {
  redraw();
  clearTimeout(timer);
  timer = setTimeout(redraw, PAUSE_MS + 20);
}

/** After an answer, every card has to be looked at anew. */
export function forgetCards() {
  inView.clear();
  trackCards();
}

/** @param {string} shows */
export function isSeen(shows) {
  return performance.now() - (inView.get(shows)?.since ?? Infinity) >= PAUSE_MS;
}

/** @param {KeyboardEvent} event */
export const isLetter = (event) => [...event.key].length === 1 && !event.ctrlKey && !event.metaKey;

/** @type {Event | undefined} The latest letter or paste. */
let latest;
/** @type {Event | undefined} */
let previous;
let hasTypedHere = false;

/**
 * Whether this key is part of a run of typing. Moving with `j` and `k` is none.
 * @param {KeyboardEvent} event
 */
export function isAmidTyping(event) {
  return event.repeat || event.timeStamp - (previous?.timeStamp ?? -Infinity) < PAUSE_MS;
}

/** Whether anything was typed since the focus last moved. A space in prose would press a button that has it. */
export const hasTypedSinceFocus = () => hasTypedHere;

/** @param {Event} event */
function typed(event) {
  const key = event instanceof KeyboardEvent ? event.key : "";
  previous = latest;
  if (key !== "j" && key !== "k") latest = event;
  hasTypedHere ||= key !== " ";
}

addEventListener("keydown", (event) => isLetter(event) && typed(event), true);
addEventListener("paste", typed, true);
addEventListener("focusin", () => (hasTypedHere = false), true);
addEventListener("scroll", trackCards, true);
addEventListener("resize", trackCards);
document.addEventListener("visibilitychange", trackCards);
