// The service worker. It shows pushes and takes their taps, and has no credential: a button's address is its own proof.

export type {};
declare const self: ServiceWorkerGlobalScope;

interface Push {
  id: string;
  text: string;
  detail: string;
  url: string | null;
  buttons: { label: string; url: string }[];
}

function show(push: Push): Promise<void> {
  const actions = push.buttons.map(({ label }) => ({ action: label, title: label }));
  const options = { body: push.detail, tag: push.id, icon: "icon.png", data: push, actions };
  return self.registration.showNotification(push.text, options);
}

/** An answer that has not counted must not pass in silence. */
async function press(push: Push, url: string): Promise<void> {
  const response = await fetch(url, { method: "POST" }).catch(() => undefined);
  if (response?.ok) return;
  const refusal: { error?: { message: string } } | undefined = await response?.json().catch(() => undefined);
  const cause = refusal?.error?.message ?? "drover can't be reached";
  await show({ ...push, text: `Not answered: ${cause}`, buttons: refusal ? [] : push.buttons });
}

async function openPage(url: string): Promise<void> {
  const [open] = await self.clients.matchAll({ type: "window" });
  if (!open) return void (await self.clients.openWindow(url));
  await open.navigate(url);
  await open.focus();
}

self.addEventListener("install", () => void self.skipWaiting());
self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));
self.addEventListener("push", (event) => event.data && event.waitUntil(show(event.data.json())));
self.addEventListener("notificationclick", (event) => {
  const push: Push = event.notification.data;
  const button = push.buttons.find(({ label }) => label === event.action);
  event.notification.close();
  event.waitUntil(button ? press(push, button.url) : openPage(push.url ?? "./"));
});
