// Turns this device's pushes on and off.

import { signal } from "@preact/signals";
import { call } from "../api/call";
import type { Failure } from "../api/types";
import { stored } from "../state/stored";

const WORKER = "worker.js";

/** Null until the user has said. */
export const wantsPush = stored<boolean | null>("push", null);
/** Whether the host has this browser's subscription. Undefined until that is known. */
export const hasPush = signal<boolean>();
export const canPush = "serviceWorker" in navigator && "PushManager" in window;

interface TrustedTypes {
  createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(input: string): string };
}
const policy = () =>
  (window as { trustedTypes?: TrustedTypes }).trustedTypes?.createPolicy("service-worker", {
    createScriptURL: () => WORKER,
  });
let workerAddress: string | undefined;

async function pushManager(): Promise<PushManager> {
  workerAddress ??= policy()?.createScriptURL(WORKER) ?? WORKER;
  await navigator.serviceWorker.register(workerAddress);
  return (await navigator.serviceWorker.ready).pushManager;
}

/** With a subscription that exists, the browser gives that again. */
async function subscribe(): Promise<void> {
  const [manager, key] = await Promise.all([pushManager(), call("push_key", {})]);
  const subscription = await manager.subscribe({ userVisibleOnly: true, applicationServerKey: key }).catch((cause) => {
    throw {
      code: "unreachable",
      message: `This browser's push service has refused: ${cause instanceof Error ? cause.message : cause}`,
      hint: "A private window gets no pushes. The ntfy app works without them.",
    } satisfies Failure;
  });
  const { p256dh = "", auth = "" } = subscription.toJSON().keys ?? {};
  await call("set_push", { subscription: { endpoint: subscription.endpoint, keys: { p256dh, auth } } });
  hasPush.value = true;
}

/** Call it from a tap, or a browser doesn't ask. Rejects with a `Failure`. */
export async function turnPushOn(): Promise<void> {
  if ((await Notification.requestPermission()) !== "granted") {
    throw {
      code: "denied",
      message: "This browser blocks the page's notifications.",
      hint: "Allow them in its settings for this site.",
    } satisfies Failure;
  }
  // An earlier one may have ended, or be for another host's key.
  await (await (await pushManager()).getSubscription())?.unsubscribe();
  await subscribe();
  wantsPush.value = true;
}

export async function turnPushOff(): Promise<void> {
  await call("set_push", { subscription: null });
  wantsPush.value = false;
  hasPush.value = false;
  await (await (await pushManager()).getSubscription())?.unsubscribe();
}

/** A browser may replace or end a subscription at any time, so the host is told of it whenever the page opens. */
export async function renewPush(): Promise<void> {
  if (canPush && wantsPush.peek() && Notification.permission === "granted")
    await subscribe().catch(() => (hasPush.value = false));
  else hasPush.value = false;
}
