// No prompt is lost or runs twice, and the queue, the settings and completion do what they show.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import {
  begin,
  box,
  button,
  context,
  dialog,
  drover,
  emitStep,
  finish,
  follow,
  fromMenu,
  go,
  journal,
  look,
  page,
  press,
  promptsOf,
  say,
  see,
  seeNo,
  session,
  startFake,
  url,
} from "./browser.mjs";

const facts = [
  emitStep({
    type: "system",
    subtype: "commands",
    commands: [
      { name: "compact", description: "Shorten it" },
      { name: "land", description: "The agent's own" },
    ],
  }),
  emitStep({ type: "system", subtype: "context", used_tokens: 849, max_tokens: 1000 }),
  "{ usage = { input_tokens = 1234, output_tokens = 10250, cost_usd = 0.00042 } }",
];
const id = startFake("s", [facts.join(", ")], "--mode", "full", "--lane");
drover(["wait", "s"]);
await go(`sessions/${id}`);
await see("context 84%");
await see(/tokens in.*/.exec(drover(["log", "s"]))[0]);
await see("1234 tokens in");

begin("many tabs");
const tabs = await Promise.all(Array.from({ length: 7 }, () => context.newPage()));
for (const tab of tabs) {
  await tab.goto(`${url}#/sessions/${id}`);
  await see("Turn 1 done", tab);
}
await say("from many tabs");
await see("Turn 2 done");
await see("Turn 2 done", tabs[6]);
await Promise.all(tabs.map((tab) => tab.close()));

begin("a reply is lost");
// The page would otherwise learn from the events that the prompt has arrived.
let hearsEvents = false;
await page.routeWebSocket(/page\/events/, (socket) => hearsEvents && socket.connectToServer());
await page.reload();
await page.route("**/api/send", async (route) => (await route.fetch()) && route.abort());
await say("only once");
await see("Not confirmed");
await look("unconfirmed");
await page.reload();
await page.unroute("**/api/send");
await press("Send again");
await page.locator(".pending .task").waitFor({ state: "detached" });
drover(["wait", "s"]);
assert.deepEqual(promptsOf("s"), ["go", "from many tabs", "only once"]);
hearsEvents = true;

begin("a reload");
await box.fill("half\na thought");
await page
  .getByLabel("Attach")
  .setInputFiles({ name: "trace.txt", mimeType: "text/plain", buffer: Buffer.from("baa") });
await see("trace.txt");
await page.reload();
await see("trace.txt");
assert.equal(await box.inputValue(), "half\na thought");
await press("Send");
await see(/Attached file: .*trace.txt/);

begin("a huge paste");
await page.evaluate(() => navigator.clipboard.writeText("a line of a log\n".repeat(60_000)));
await box.press("Control+v");
await press("Remove pasted.txt");
assert.equal(await box.inputValue(), "");

begin("completion");
await box.pressSequentially("/co");
await see("Shorten it");
await box.press("Tab");
await box.pressSequentially("@REA");
await page.getByRole("option", { name: "@README" }).waitFor();
await look("completion");
await box.press("Enter");
assert.equal(await box.inputValue(), "/compact @README ");
await box.fill("/la");
await see("//land");
await say("/rename ");
await dialog.getByLabel("Name").fill("no good");
await press("Rename", dialog);
await dialog.locator(".trouble").waitFor();
await dialog.getByLabel("Name").fill("ewe");
await dialog.getByLabel("Name").press("Enter");
await page.getByRole("heading", { name: "ewe", level: 1 }).waitFor();

begin("a model is emptied");
const model = page.getByLabel("Model");
await model.fill("big");
await model.press("Enter");
await see("model: big");
await model.fill("");
await model.press("Enter");
await see("The model stays big");
assert.deepEqual(
  [await model.inputValue(), await page.locator(".trouble").count(), session("ewe").model],
  ["big", 0, "big"],
);

begin("a branch, and a search");
await fromMenu("Branch…");
await dialog.getByLabel("Up to the end of turn").fill("2");
await dialog.getByLabel("Name").fill("lamb");
await press("Branch", dialog);
await see("Branched here");
assert.deepEqual(promptsOf("lamb"), ["go", "from many tabs"]);
await go("sessions");
await page.getByLabel("Filter").fill("lamb");
await see("1 session hidden by the filter");
await page.getByLabel("Filter").fill("only once");
await follow("Search transcripts");
await page.locator(".hit").first().waitFor();
await look("search");
await page.locator(".hit").last().click();
await see("only once", page.locator(".is-found"));

begin("the queue");
await go(`sessions/${startFake("busy", ["{ hang = {} }"])}`);
for (const text of ["one", "tow", "three"]) await say(text);
const entry = (text) => page.locator(".queue li").filter({ hasText: text });
await press("Edit", entry("tow"));
await dialog.getByLabel("Text").fill("two");
await press("Save", dialog);
await see("two", entry("two"));
await look("queue");
await press("Drop", entry("three"));
await seeNo("three", page.locator(".queue"));

begin("Interrupt, twice");
const { x, y } = await button("Interrupt").boundingBox();
await page.mouse.click(x + 10, y + 10);
await see("The queue is held.");
await page.mouse.click(x + 10, y + 10);
await page.mouse.dblclick(x + 10, y + 10);
await fromMenu("Stop");
await see("done", page.locator(".session-title"));
assert.deepEqual([session("busy").queued, journal("busy").filter(({ type }) => type === "result").length], [2, 1]);
await look("held");
await press("Resume");
await see("Turn 3 done");
assert.deepEqual(promptsOf("busy"), ["go", "one", "two"]);

begin("what the first version has stored");
const sample = readFileSync(new URL("../../formats/page-storage-1.json", import.meta.url), "utf8");
await page.evaluate(
  (entries) => entries.forEach(([key, value]) => localStorage.setItem(key, JSON.stringify(value))),
  Object.entries(JSON.parse(sample.replaceAll("SESSION", id))),
);
await go(`sessions/${id}/changes`);
await page.reload();
await see("An old prompt");
assert.deepEqual(
  [await box.inputValue(), await page.getByLabel("Comment on list:1").inputValue()],
  ["An old draft", "An old comment"],
);
await finish();
