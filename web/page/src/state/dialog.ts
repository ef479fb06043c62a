import { signal } from "@preact/signals";
import type { VNode } from "preact";

/** The one dialog that is open. */
export const dialog = signal<VNode>();

export function openDialog(content: VNode): void {
  dialog.value = content;
}

export function closeDialog(): void {
  dialog.value = undefined;
}

addEventListener("hashchange", closeDialog);
