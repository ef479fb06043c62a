// Adding a machine, a link that falls silent, and sign-ins.

import assert from "node:assert/strict";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import {
  api,
  begin,
  dialog,
  drover,
  finish,
  fromMenu,
  go,
  journal,
  look,
  page,
  press,
  say,
  see,
  seeNo,
  session,
  startFake,
} from "./browser.mjs";

const closed = `${process.cwd()}/../closed`;
const way = `${process.cwd()}/../way in`;
writeFileSync(way, `#!/bin/sh\n[ ! -e '${closed}' ] || { echo 'the gate is shut' >&2; exit 1; }\nexec "$@"\n`, {
  mode: 0o755,
});
const card = page.getByRole("region", { name: "box", exact: true });

begin("adding one");
writeFileSync(closed, "");
await go("machines");
await press("Add a machine");
await dialog.getByLabel("Name").fill("box");
await dialog.getByLabel("Reached through").selectOption("via");
await dialog.getByLabel("Command", { exact: true }).fill(`'${way}'`);
await look("add-machine");
await press("Add", dialog);
await see("the gate is shut");
await look("add-machine-failed");
rmSync(closed);
await press("Change it and try again…");
await press("Add", dialog);
await see("fake", card);
await seeNo("the gate is shut");

begin("a sign-in");
await see("signed out", card);
mkdirSync(`${process.env.HOME}/.codex`, { recursive: true });
writeFileSync(`${process.env.HOME}/.codex/auth.json`, "{}");
await see("signed in", card);
rmSync(`${process.env.HOME}/.codex/auth.json`);
await press("Sign in…", card);
await see("Your code:", dialog);
await page.keyboard.type("baa\n");
await see("It has ended.", dialog);
await look("sign-in");
await press("Close", dialog);
await see("signed in", card);

begin("a silent link");
const id = startFake("s", ["{ say = 'Baa.' }"], "--on", "box", "--dir", process.cwd());
drover(["wait", "s"]);
await go("inbox");
writeFileSync(closed, "");
const link = (await api("list")).machines.find(({ name }) => name === "box").link_pid;
process.kill(link, "SIGSTOP");
await go("machines");
await see("The link to box is down", card);
await look("link-down");

begin("an image while the link is down");
await go(`sessions/${id}`);
await page.reload();
const png = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64",
);
await page.getByLabel("Attach").setInputFiles({ name: "ewe.png", mimeType: "image/png", buffer: png });
await see("ewe.png");
await say("Look.");
await see("It waits in the outbox");
await look("outbox");

begin("the link is mended");
await go("sessions/new");
await page.getByLabel("Machine").selectOption("box");
rmSync(closed);
await api("connect_machine", { name: "box" });
await page.getByLabel("Agent").waitFor();
await go("machines");
await see("fake", card);
assert.equal(await card.locator(".trouble").count(), 0);
await go(`sessions/${id}`);
await see("Turn 2 done");
const prompt = journal("s").findLast((event) => event.type === "user" && event.prompt_id);
assert(prompt.message.content.some((block) => block.source?.data === png.toString("base64")));

begin("a move");
await fromMenu("Move…");
await dialog.getByLabel("Folder there").fill(process.env.HOME);
await press("Move", dialog);
await see("Moved to local.");
assert.equal(session("s").machine, "local");
await finish();
