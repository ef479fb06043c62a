import { signal } from "@preact/signals";
import type { Failure } from "../api/types";

const MOST_TOASTS = 3;
const SHOWN_MS = 6000;

export interface Toast {
  key: number;
  text: string;
  failure?: Failure;
}

export const toasts = signal<Toast[]>([]);
let lastKey = 0;

function add(text: string, failure?: Failure): number {
  const others = toasts.value.filter((shown) => shown.text !== text);
  toasts.value = [...others, { key: ++lastKey, text, failure }].slice(-MOST_TOASTS);
  return lastKey;
}

export function dismissToast(key: number): void {
  toasts.value = toasts.value.filter((shown) => shown.key !== key);
}

export function toast(text: string): void {
  const key = add(text);
  setTimeout(() => dismissToast(key), SHOWN_MS);
}

/** It stays until the user closes it. */
export function showFailure(failure: Failure): void {
  add(failure.message, failure);
}

export function dismissAllButFailures(): void {
  toasts.value = toasts.value.filter(({ failure }) => failure);
}

export function dismissFailures(code: string): void {
  toasts.value = toasts.value.filter(({ failure }) => failure?.code !== code);
}
