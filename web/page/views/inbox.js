// Every open ask and request for access.

import { askCard } from "../ask.js";
import { h } from "../dom.js";
import { openAsks } from "../mirror.js";
import { empty, page } from "../parts.js";

const KEYS = [["j k", "next, previous"], ["y a n", "select allow, always, deny"], ["1–9", "select an option"], ["Ctrl+Enter", "confirm"], ["o", "open"]];

const cards = () => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(".ask")]);

/** @param {KeyboardEvent} event */
function step(event) {
  const by = { j: 1, k: -1 }[event.key];
  if (!by || (event.target instanceof HTMLInputElement && event.target.type === "text")) return;
  cards()[cards().findIndex((card) => card.contains(document.activeElement)) + by]?.focus();
}

/** @returns {View} */
export function inbox() {
  addEventListener("keydown", step);
  const render = () => {
    const asks = openAsks().map((open) => askCard(open, true));
    const keys = h("p.keys", null, KEYS.map(([key, meaning]) => h("span", null, h("kbd", null, key), ` ${meaning}`)));
    return page("Inbox", asks.length > 0 ? h("div.stack", null, keys, asks) : empty("Nobody needs you", "Asks and requests for access come here."));
  };
  const drawn = () => {
    if (document.activeElement === document.body || document.activeElement?.matches("nav a[aria-current]")) cards()[0]?.focus();
  };
  return { title: "Inbox", render, drawn, leave: () => removeEventListener("keydown", step) };
}
