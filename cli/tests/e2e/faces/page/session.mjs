// One session of a real agent on a box, from its start to its undo.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { drover, finish, follow, look, page, press, say, see, url } from "./browser.mjs";

process.chdir("../box/project");
await page.goto(url);
await page.getByRole("link", { name: "New session" }).click();
await page.getByLabel("Machine").selectOption("box");
await page.getByLabel("Agent").selectOption("claude");
await page.getByLabel("Folder").fill(process.cwd());
await page.getByLabel("Name").fill("s");
await page.getByLabel("Effort").fill("low");
await page.getByLabel("Back up each turn").check();
await look("start");
await say("Rename the flock.");

await page.locator(".ask").getByText("+a herd").waitFor();
assert.equal(readFileSync("README", "utf8"), "a flock\n");
await press("Allow");
await page.locator(".prose strong").getByText("herd").waitFor();
await see("backed up to turn 1");
await page.getByLabel("Effort").fill("");
await page.keyboard.press("Enter");
await see("The effort stays low");
await follow("1 file changed");
await see("-a flock", page.locator(".file"));
await follow("Chat");
assert.equal(readFileSync("README", "utf8"), "a herd\n");
await press("Undo");
await see("Undid turn 1: README");
assert.equal(readFileSync("README", "utf8"), "a flock\n");

// This text never becomes a whole message, so it can only have been streamed.
await say("Think aloud.");
await see("Half a");
await press("Interrupt");
await see("Turn 2 interrupted");

drover(["shutdown"]);
drover(["send", "s", "Be rude."]);
drover(["run", "fake", "hi", "--name", "newcomer"]);
await see("Turn 3 done");
const rude = page.locator(".prose").last();
assert.match(await rude.innerText(), /^<img src=x onerror=.*<script>.*press\]\(javascript:/s);
const addresses = await rude
  .locator("*")
  .evaluateAll((all) => all.filter((it) => !["P", "BR"].includes(it.tagName)).map((it) => `${it.tagName} ${it.href}`));
assert.deepEqual(
  [addresses, await page.evaluate(() => window.hit)],
  [["A http://127.0.0.1:9/pixel.png", "A https://example.com/"], undefined],
);
assert.deepEqual(await page.locator(".prompt").allInnerTexts(), ["Rename the flock.", "Think aloud.", "Be rude."]);
await page.getByRole("link", { name: "Sessions" }).click();
await see("newcomer");
await finish();
