import { signal } from "@preact/signals";

const tick = signal(0);
setInterval(() => tick.value++, 10_000);

/** A component that calls this is drawn again now and then, so that its ages stay true. */
export function now(): number {
  void tick.value;
  return Date.now();
}
