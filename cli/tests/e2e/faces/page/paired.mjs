// A phone behind a proxy with TLS: it pairs, starts a session, gets a push and answers it.
//
// Chromium subscribes only with its vendor's service, so the subscription is the mock's. The mock's plain text is then
// handed to the real service worker, as the browser would.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import {
  begin,
  box,
  context,
  drover,
  finish,
  follow,
  go,
  look,
  page,
  press,
  runStep,
  say,
  see,
  seeNo,
  session,
  startFake,
  url,
} from "./browser.mjs";
import { startPushService } from "./push-service.mjs";

const service = await startPushService();
let publicKey;
await context.grantPermissions(["notifications"]);
await context.exposeFunction("noteKey", (key) => (publicKey = key));
await context.addInitScript((subscription) => {
  PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
    await window.noteKey(applicationServerKey);
    return { endpoint: subscription.endpoint, toJSON: () => subscription };
  };
}, service.subscription);
const offer = (name, may) => JSON.parse(drover(["device", "add", name, "--may", may, "--json"]));

begin("pairing");
await page.goto(url);
await page.getByLabel("Code").fill("WRONG");
await press("Pair");
await see("that code is wrong");
await page.goto(offer("phone", "act").url);
await look("pairing");
await press("Pair");
await see("Be told here");
await look("push-offer");
const started = context.waitForEvent("serviceworker");
const devTools = await context.newCDPSession(page);
const registered = new Promise((resolve) =>
  devTools.on(
    "ServiceWorker.workerRegistrationUpdated",
    ({ registrations: [first] }) => first && resolve(first.registrationId),
  ),
);
await devTools.send("ServiceWorker.enable");
await press("Turn notifications on");
await seeNo("Be told here");
const worker = await started;
// Chromium may drop a notification that is listed while it is still being shown, so the list is read only afterwards.
await worker.evaluate(() => {
  const show = self.registration.showNotification.bind(self.registration);
  self.titles = [];
  self.registration.showNotification = async (title, options) => {
    await show(title, options);
    self.titles.push(title);
    self.onShown?.();
  };
});

/** Passes the next push on, and gives its notification once that is shown. */
async function nextNotification() {
  const data = await service.next(publicKey);
  await devTools.send("ServiceWorker.deliverPushMessage", { origin: url, registrationId: await registered, data });
  return shown(JSON.parse(data).text);
}
const shown = (wanted) =>
  worker.evaluate(async (text) => {
    while (!self.titles.some((title) => title.startsWith(text)))
      await new Promise((resolve) => (self.onShown = resolve));
    const found = (await self.registration.getNotifications()).find(({ title }) => title.startsWith(text));
    self.latest = found;
    return { title: found.title, body: found.body, actions: found.actions.map(({ title }) => title) };
  }, wanted);
// Only the browser's own events may be waited for, so that call is replaced.
const tap = (chosen) =>
  worker.evaluate(async (action) => {
    const event = new NotificationEvent("notificationclick", { notification: self.latest, action });
    const work = new Promise((resolve) => (event.waitUntil = resolve));
    self.dispatchEvent(event);
    await work.catch(String);
  }, chosen);

begin("a session, its push, and the button");
await follow("New session");
await page.getByLabel("Agent").selectOption("claude");
await page.getByLabel("Folder").fill(process.cwd());
await page.getByLabel("Name", { exact: true }).fill("s");
await say("Shear.");
assert.deepEqual(await nextNotification(), {
  title: "s on local needs you",
  body: `Bash touch wool\nblocked_path: ${process.cwd()}/wool`,
  actions: ["Allow", "Deny"],
});
await tap("Allow");
await see("Turn 1 done");
assert(existsSync("wool"));
await tap("Deny");
await shown("Not answered: that ask has been answered");
assert.equal((await nextNotification()).title, "s on local has finished");

begin("a push with no buttons opens its ask");
await go("usage");
startFake("long", [runStep(`echo ${"a".repeat(300)}`)]);
assert.deepEqual((await nextNotification()).actions, []);
await tap("");
await page.locator(".ask").waitFor();
assert.equal(page.url(), `${url}#/sessions/${session("long").id}`);

begin("another device pairs, and a subscription ends");
const code = offer("tablet", "watch").code;
await page.evaluate((typed) => fetch("pair", { method: "POST", body: JSON.stringify({ code: typed }) }), code);
assert.match(await service.next(publicKey, 410), /the device tablet has paired/);
await see("The device tablet has paired");
await see("notifications through push/phone fail");
await press("Close");
await go("access");
await see("It is paired as phone");
await look("this-device");
await press("Turn notifications off");
await seeNo("notifications through push/phone fail");

begin("it is removed, and pairs again only to watch");
drover(["device", "rm", "phone"]);
await see("This device has been removed");
await page.getByLabel("Code").fill(` ${offer("watcher", "watch").code.toLowerCase()} `);
await press("Pair");
await follow("long");
await see("This device may only watch");
assert.equal(await box.count(), 0);
await look("watching");
await go(`sessions/${session("long").id}/shell`);
await see("this device may only watch", page.locator(".terminal-pane"));
await finish();
