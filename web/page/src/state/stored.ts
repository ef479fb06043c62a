// Values that outlast a reload, and that all tabs share. They are in the browser's storage for this address.

import { effect, type Signal, signal } from "@preact/signals";
import { showFailure } from "./toasts";

/** The number is the format's version. */
const PREFIX = "drover-1 ";

const known = new Map<string, { held: Signal<unknown>; initial: unknown }>();

function parse(text: string | null, initial: unknown): unknown {
  try {
    return text === null ? initial : JSON.parse(text);
  } catch {
    return initial;
  }
}

function save(key: string, text: string | null): void {
  try {
    if (text === null) localStorage.removeItem(key);
    else localStorage.setItem(key, text);
  } catch {
    showFailure({
      code: "disk_full",
      message: "The browser has no room for what you wrote, so a reload would lose it.",
    });
  }
}

/** The same name gives the same signal. */
export function stored<T>(name: string, initial: T): Signal<T> {
  const key = PREFIX + name;
  let entry = known.get(key);
  if (!entry) {
    const held = signal(parse(localStorage.getItem(key), initial));
    entry = { held, initial };
    known.set(key, entry);
    effect(() => {
      const text = JSON.stringify(held.value);
      if (!isReading) save(key, text === JSON.stringify(initial) ? null : text);
    });
  }
  return entry.held as Signal<T>;
}

/** What another tab has written must not be written back, since that tab may have gone on typing. */
let isReading = false;

addEventListener("storage", ({ key, newValue }) => {
  const entry = known.get(key ?? "");
  if (!entry) return;
  isReading = true;
  entry.held.value = parse(newValue, entry.initial);
  isReading = false;
});
