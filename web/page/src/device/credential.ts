// At its public address, the page is a device's. Its credential is in the browser's storage for that address alone.

import { computed, signal } from "@preact/signals";
import type { Device } from "../api/types";
import { stored } from "../state/stored";

/** Any other address starts with the token of `drover web`. */
export const isPublic = location.pathname === "/";

export const credential = stored("credential", "");
export const needsPairing = computed(() => isPublic && !credential.value);
/** Set when the host has stopped taking the credential. */
export const wasRemoved = signal(false);

export const device = signal<Device>();
export const mayAct = computed(() => (device.value?.may ?? "act") === "act");
export const mayAnswer = computed(() => device.value?.may !== "watch");

export const authorization = (): Record<string, string> =>
  isPublic ? { Authorization: `Bearer ${credential.peek()}` } : {};

/** A WebSocket has no other place for it. */
export const socketProtocols = (): string[] => (isPublic ? ["drover", credential.peek() || "none"] : []);

export function forgetCredential(): void {
  wasRemoved.value = true;
  credential.value = "";
}
