// A whole task with a real agent: from a local checkout to a box, through a review and a conflict, and back.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import {
  begin,
  dialog,
  finish,
  follow,
  fromMenu,
  isPhone,
  look,
  page,
  press,
  promptsOf,
  say,
  see,
  session,
  sh,
  url,
} from "./browser.mjs";

const shot = (name) => look(`${name}${isPhone ? "-touched" : ""}`);

await page.goto(url);
await follow("New session");
await page.getByLabel("Machine").selectOption("box");
await page.getByLabel("Agent").selectOption("claude");
await page.locator("select[name=mode]").selectOption("full");
await page.getByLabel("In a lane").check();
await page.getByLabel("Folder").fill(process.cwd());
await page.getByLabel("Name").fill("s");
await say("Rename the flock.");
await see("grep -q herd README");
await shot("trust");
await press("Yes");
await see("Turn 1 done");
assert.deepEqual([session("s").machine, session("s").lane.home], ["box", { machine: "local", dir: process.cwd() }]);

begin("review");
await follow("Changes");
await press("Comment on line 1");
await page.getByLabel("Comment on README:1").fill("Say how large it is.");
await shot("comment");
await press("Send 1 comment");
await see("Turn 2 done");
assert.match(promptsOf("s")[1], /README:1\n> a herd\nSay how large it is\.$/);

begin("conflict");
sh("echo 'a woolly flock' > README; git commit -qam Wool");
await follow("Changes");
await see("a herd of ten");
await press("Land");
await shot("land");
await press("Land", dialog);
await see("Conflict in README");
await page.reload();
await see("Conflict in README");
await shot("conflict");
await press("Hand it to the agent");
await page.locator(".diff-line.is-added").getByText("a woolly herd of ten").waitFor();
await page.locator(".diff-line.is-removed").getByText("a woolly flock").waitFor();

begin("landing");
await press("Land");
await press("Land", dialog);
await see("Landed in main.");
assert.equal(readFileSync("README", "utf8"), "a woolly herd of ten\n");
await fromMenu("Archive…");
await press("Archive", dialog);
await see("It is archived");
await finish();
