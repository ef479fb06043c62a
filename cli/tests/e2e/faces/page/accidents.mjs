// Slips of the hand while asks are open, and settings that the host has not confirmed.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { choose, drover, finish, page, see, url } from "./browser.mjs";

writeFileSync(
  "../asks.toml",
  `version = 1\n[[turn]]\nsteps = [${[1, 2, 3, 4, 5, 6].map((nth) => `{ run = "touch ${nth}" }`).join(", ")}]`,
);
const start = (name, ...more) => drover(["run", "fake", "go", "--name", name, "--detach", ...more]);
const quiet = start("quiet", "--mode", "full");
const asker = start("asker", "--scenario", "../asks.toml");
start("other", "--scenario", "../asks.toml");

/** The page's requests that would answer or set something. */
const sent = [];
page.on("request", (request) => /api\/(answer|set)$/.test(request.url()) && sent.push(request.postDataJSON()));
const ready = () => page.locator(".ask [aria-disabled=false]").first().waitFor();
/** Requests go out in order, so every earlier one has been counted by then. */
const settled = () => page.evaluate(() => fetch("api/list", { method: "POST", body: "{}" }).then(() => {}));
const prompt = page.getByLabel("Prompt", { exact: true });
const mode = page.locator("select[name=mode]");

console.log("typing beside the box");
await page.goto(`${url}#/sessions/${quiet}`);
await mode.waitFor();
await page.locator("nav .count").getByText("2").waitFor();
await page.keyboard.type("Fix the readme", { delay: 120 });
assert.equal(await prompt.inputValue(), "Fix the readme");
await page.goto(`${url}#/sessions/${asker}`);
await ready();
for (const focused of [page.locator(".ask"), page.getByRole("button", { name: "Allow" }), mode]) {
  await focused.focus();
  await page.keyboard.type("fay no ");
}
assert.equal(await prompt.inputValue(), "fay no ".repeat(3));
await page.evaluate(() => navigator.clipboard.writeText("y\na\n"));
await page.locator(".ask").focus();
await page.keyboard.press("Control+v");
assert.equal(await prompt.inputValue(), `${"fay no ".repeat(3)}y\na\n`);

console.log("random prose in the inbox");
let seed = 1;
const pick = (among) => among[(seed = (seed * 48_271) % 2_147_483_647) % among.length];
for (let round = 0; round < 4; round++) {
  await page.goto(`${url}#/inbox`);
  await ready();
  await page.locator(".ask").first().focus();
  for (let word = 0; word < 25; word++) {
    await page.waitForTimeout(pick([0, 0, 0, 0, 0, 0, 0, 650]));
    await page.keyboard.type(
      pick(["y", "a", "n", "1", "yes", "wait", "in", "any", "jay", "kay"]) + pick([" ", "\n", ""]),
    );
  }
}
await page.getByRole("button", { name: "Allow" }).first().focus();
await page.keyboard.type("say yes\n");
await settled();
assert.deepEqual(sent, []);

console.log("twice");
// A slow machine may stretch the time between two inputs, so these come from inside the page.
await ready();
await page.evaluate(async () => {
  const { x, y } = document.querySelector(".ask .primary").getBoundingClientRect();
  const click = () =>
    document.elementFromPoint(x + 5, y + 5).dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 1 }));
  const first = document.querySelector(".ask");
  click();
  click();
  await new Promise((gone) =>
    new MutationObserver(() => first.isConnected || gone()).observe(document.body, { childList: true, subtree: true }),
  );
  document
    .querySelectorAll(".ask .primary")
    .forEach((button) => button.dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 1 })));
  for (const card of document.querySelectorAll(".ask")) {
    card.dispatchEvent(new KeyboardEvent("keydown", { bubbles: true, key: "y" }));
    card.dispatchEvent(new KeyboardEvent("keydown", { bubbles: true, key: "Enter", ctrlKey: true }));
  }
});
await settled();
assert.equal(sent.length, 1);
await see("touch 2");
await page.getByRole("button", { name: "Allow" }).first().click({ clickCount: 2, delay: 90 });
await page.locator(".ask").getByText("touch 2").nth(1).waitFor();
await page.locator(".ask").first().focus();
await choose("n");
await see("touch 3");
await page.getByRole("button", { name: "Deny" }).first().focus();
await page.locator(".ask [aria-disabled=false]:focus").waitFor();
await page.keyboard.press("Space");
await settled();
assert.deepEqual(
  sent.map(({ decision }) => decision),
  ["allow", "allow", "deny", "deny"],
);

console.log("a setting that fails");
await page.goto(`${url}#/sessions/${quiet}`);
await page.route("**/api/set", (route) => route.abort());
await mode.selectOption("ask");
await see("drover web doesn't answer");
await page.getByLabel("Model").fill("big");
await page.keyboard.press("Enter");
assert.deepEqual([await mode.inputValue(), await page.getByLabel("Model").inputValue()], ["full", "scripted"]);
await page.unroute("**/api/set");
await mode.selectOption("ask");
await page.waitForFunction(() => document.querySelector("select[name=mode]").value === "ask");
assert.match(drover(["log", "quiet"]), /mode.*ask/);
await finish();
