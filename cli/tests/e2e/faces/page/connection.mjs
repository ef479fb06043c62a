// The page says when it can't know, and why.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  allowRequestsTo,
  begin,
  context,
  drover,
  finish,
  go,
  look,
  page,
  see,
  seeNo,
  startFake,
  url,
} from "./browser.mjs";

const id = startFake("s", ["{ hang = {} }"]);
const hostPid = () => JSON.parse(drover(["api"]).split("\n")[0]).pid;
const state = page.locator(".session-title .pill");
const isShown = (words) => state.getByText(words, { exact: true }).waitFor();

begin("a frozen host");
await go(`sessions/${id}`);
await isShown("working");
const frozen = hostPid();
process.kill(frozen, "SIGSTOP");
try {
  await see("The host doesn't answer");
  await isShown("last seen: working");
  await look("frozen");
  await go("machines");
  await see("last seen: up");
} finally {
  process.kill(frozen, "SIGCONT");
}
await seeNo("may be out of date");

begin("a dead host");
await go(`sessions/${id}`);
await isShown("working");
// The next host is there so soon that a look now and then could miss the banner.
await page.evaluate(() =>
  new MutationObserver(() => (window.hasWarned ||= !!document.querySelector(".banner"))).observe(document.body, {
    childList: true,
    subtree: true,
  }),
);
process.kill(frozen, "SIGKILL");
await page.waitForFunction(() => window.hasWarned);
await isShown("working");
drover(["interrupt", "s"]);
await see("Turn 1 interrupted");

begin("sockets that have died without closing");
let isDead = false;
await page.routeWebSocket(/api\/page/, (socket) => {
  const wasOpenedAlive = !isDead;
  socket.connectToServer().onMessage((message) => (isDead && wasOpenedAlive) || socket.send(message));
});
await page.reload();
await see("Turn 1 interrupted");
isDead = true;
drover(["rename", "s", "awake"]);
await see("Renamed to awake");
await page.getByRole("heading", { name: "awake" }).waitFor();

begin("it can be installed");
const devTools = await context.newCDPSession(page);
assert.deepEqual((await devTools.send("Page.getInstallabilityErrors")).installabilityErrors, []);

begin("a wrong token");
allowRequestsTo("http://127.0.0.1:");
assert.equal((await page.goto(`${url.slice(0, -2)}/`)).status(), 401);
await page.getByRole("heading", { name: "incomplete or out of date" }).waitFor();

begin("drover web restarts");
async function serve(token, port = 0) {
  const web = spawn(process.env.DROVER, ["web", "--port", port], {
    env: { ...process.env, DROVER_WEB_TOKEN: token.repeat(20) },
  });
  const address = String((await once(web.stdout, "data"))[0]).trim();
  return { address, stop: () => web.kill() && once(web, "exit") };
}
const first = await serve("a");
const { port } = new URL(first.address);
await page.goto(`${first.address}#/sessions/${id}`);
await see("Turn 1 interrupted");
await first.stop();
await see("drover web has stopped");
const other = await serve("b", port);
await see("drover web has restarted");
await other.stop();
const same = await serve("a", port);
await seeNo("may be out of date");
drover(["send", "awake", "again"]);
await see("Turn 2 done");
await same.stop();
await finish();
