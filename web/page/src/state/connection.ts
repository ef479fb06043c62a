// Whether what the page holds is current, and if not, why.

import { computed, signal } from "@preact/signals";
import type { Failure } from "../api/types";
import { reopenStreams } from "../api/socket";
import { authorization, forgetCredential, isPublic } from "../device/credential";

/** `drover web` sends a pulse at least every six seconds. */
const SILENCE_MS = 12_000;

export const web = signal<"connecting" | "up" | "silent" | "gone" | "restarted">("connecting");
export const hasHostAnswered = signal(true);
/** Set from a host's end until the next one's snapshot. */
export const lostHost = signal<{ error?: Failure | null }>();
/** Counts the snapshots, after each of which all that was asked may be out of date. */
export const connectionCount = signal(0);

export const isCurrent = computed(() => web.value === "up" && hasHostAnswered.value && !lostHost.value);

let watchdog = 0;

export function noteMessage(): void {
  web.value = "up";
  clearTimeout(watchdog);
  watchdog = window.setTimeout(noteSilence, SILENCE_MS);
}

function noteSilence(): void {
  web.value = "silent";
  lostHost.value = {};
  reopenStreams();
  watchdog = window.setTimeout(noteSilence, SILENCE_MS);
}

/** A WebSocket doesn't say why it has failed, so a plain request asks. */
export async function noteClosed(): Promise<void> {
  clearTimeout(watchdog);
  lostHost.value = {};
  if (web.value === "up" || web.value === "silent") web.value = "connecting";
  const request = { method: "POST", headers: authorization(), signal: AbortSignal.timeout(SILENCE_MS) };
  const response = await (
    isPublic ? fetch("api/devices", request) : fetch("icon.svg", { signal: request.signal })
  ).catch(() => undefined);
  if (isPublic && response?.status === 401) return forgetCredential();
  if (web.peek() === "up") return;
  web.value = response?.status === 401 ? "restarted" : response?.ok ? "connecting" : "gone";
}
