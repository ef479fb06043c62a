// An ask shows all that it is about, and its tool says how it stands.

import assert from "node:assert/strict";
import {
  begin,
  button,
  drover,
  emitStep,
  finish,
  follow,
  go,
  journal,
  look,
  page,
  press,
  runStep,
  see,
  startFake,
} from "./browser.mjs";

const ask = (kind, name, input, options) =>
  `${emitStep({ type: "system", subtype: "ask", ask_id: "a", kind, tool_name: name, input, options })}, { if = { answer = "allow", then = [] } }`;
const questions = [
  {
    question: "Which breeds?",
    header: "Flock",
    multiSelect: true,
    options: [{ label: "Merino", description: "Fine wool" }, { label: "Texel" }, { label: "Soay" }],
  },
  { question: "Which pen?", options: [{ label: "North" }, { label: "South" }] },
];
const edit = { file_path: "list", old_string: "1", new_string: "one", replace_all: true };
const turns = [
  ask("question", "AskUserQuestion", { questions }, ["Merino", "Texel", "Soay"]),
  ask("permission", "Edit", edit, ["allow", "deny"]),
  runStep("touch wool"),
  ask("permission", "Bash", { command: "make", dangerouslyDisableSandbox: true }, ["allow", "deny"]),
];
await go(`sessions/${startFake("s", turns)}`);
const card = page.locator(".ask");
const answers = () => journal("s").filter(({ subtype }) => subtype === "ask_resolved");

begin("a question in two parts");
await see("Fine wool");
await page.getByLabel("Merino").check();
await page.getByLabel("Soay").check();
await press("Answer");
await see("Answer every part.");
await look("question");
assert.deepEqual(answers(), []);
await page.getByLabel("North").check();
await page.getByLabel("Your own answer").last().fill("The barn");
await press("Answer");
await see("Turn 1 done");
assert.equal(answers()[0].text, "Merino, Soay\nThe barn");

begin("an ask while Changes is shown");
await follow("Changes");
drover(["send", "s", "next", "--detach"]);
await see("everywhere in the file", card);
assert.match(drover(["asks"]), /everywhere in the file/);
await look("ask-on-changes");
await press("Allow");

begin("a tool that waits, and is denied");
await follow("Chat");
drover(["send", "s", "next", "--detach"]);
const tool = page.locator(".tool").last();
await see("waits for you", tool);
await press("Say why…");
await page.getByLabel("Reason").fill("not in");

begin("its reason outlasts a reload, and its buttons show on a small screen");
await page.reload();
await page.waitForFunction(() => document.querySelector("[name=reason]")?.value === "not in");
for (const [width, height] of [
  [800, 360],
  [390, 420],
  [320, 600],
  [1280, 800],
]) {
  await page.setViewportSize({ width, height });
  await page.getByLabel("Reason").click();
  const isOnTop = await button("Deny").evaluate((it) => {
    const { x, bottom } = it.getBoundingClientRect();
    return document.elementFromPoint(x + 10, bottom - 5) === it;
  });
  assert(isOnTop, `Deny is hidden at ${width}×${height}`);
  if (process.env.DROVER_SCREENSHOTS)
    await page.screenshot({ path: `${process.env.DROVER_SCREENSHOTS}/ask-${width}.png` });
}
await card.locator("[aria-disabled=false]").first().waitFor();
await page.getByLabel("Reason").press("End");
await page.keyboard.type(" winter\n");
await see("Turn 3 done");
assert.deepEqual([await tool.locator(".pill").innerText(), answers()[2].reason], ["denied", "not in winter"]);

drover(["send", "s", "next", "--detach"]);
await see("dangerouslyDisableSandbox: true", card);
await finish();
