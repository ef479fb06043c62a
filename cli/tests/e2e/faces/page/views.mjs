// Every view, on a host with a little of everything.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { choose, dialog, drover, finish, follow, go, look, page, press, see } from "./browser.mjs";

writeFileSync(
  "../farm.toml",
  String.raw`version = 1
[[turn]]
prompt = "The retry test fails one run in ten. Find out why, and fix it."
steps = [
  { think = "A flaky test usually waits on time. I'll look at the list first." },
  { todo = ["Find the race", "Fix it", "Run the test 100 times"] },
  { run = "head -3 list" },
  { edit = { path = "list", old = "2\n3\n", new = "2\nthree\n" } },
  { say = "The test **slept** instead of waiting for the event. It now:\n\n1. subscribes first\n2. waits for ~ready~\n\n| runs | failures |\n|---|---|\n| before | 11 |\n| after | 0 |" },
]
# Any other second prompt plays this too, and lasts until it is interrupted.
[[turn]]
prompt = "Toil."
steps = [{ hang = {} }]
[[turn]]
prompt = "Add paging."
steps = [{ edit = { path = "list", old = "19\n", new = "nineteen\n" } }]
[[turn]]
prompt = "Test it."
steps = [{ run = "cargo test --workspace paging" }]
[[turn]]
prompt = "Choose."
steps = [{ question = { text = "Which database should the importer use?", options = ["SQLite", "Postgres"] } }]
[[turn]]
prompt = "Ship."
steps = [{ mcp = { tool = "request_access", input = { target = "github", scopes = ["deploy"], reason = "To run the release workflow" } } }]
[[turn]]
prompt = "Lead."
steps = [
  { mcp = { tool = "report_status", input = { status = "Waiting for two ports" } } },
  { mcp = { tool = "delegate", input = { agent = "fake", name = "port-lexer", prompt = "Rest.", lane = false } } },
  { mcp = { tool = "delegate", input = { agent = "fake", name = "port-parser", prompt = "Toil.", lane = false } } },
  { hang = {} },
]
[[turn]]
prompt = "Rest."
`.replaceAll("~", "`"),
);
const start = (name, prompt, ...more) =>
  drover(["run", "fake", prompt, "--name", name, "--scenario", "../farm.toml", "--detach", ...more]);

drover(["target", "add", "github", "--tool", "gh", "--no-check", "--secret-stdin"], "not-a-real-token");
const flaky = start(
  "flaky-retry",
  "The retry test fails one run in ten. Find out why, and fix it.",
  "--on",
  "box",
  "--lane",
  "--mode",
  "full",
);
drover(["wait", flaky]);
drover(["wait", start("paging", "Add paging.", "--lane", "--mode", "edit")]);
drover(["send", "paging", "Test it.", "--detach"]);
start("importer", "Choose.", "--on", "box");
start("release", "Ship.");
start("rewrite", "Lead.", "--on", "box");
drover(["stop", start("changelog", "Rest.")]);
await go("");
await Promise.all(
  ["Overlaps paging", "port-parser", "Which database", "Access read, deploy", "Bash cargo test"].map((text) =>
    see(text),
  ),
);
await look("board");

await page.keyboard.press("i");
await page.locator(".ask:focus").waitFor();
await look("inbox");
for (const [asker, key] of [
  ["paging", "n"],
  ["importer", "2"],
  ["release", "y"],
]) {
  const order = await page.locator(".ask header a").allInnerTexts();
  for (const step of order.findIndex((it) => it.startsWith(asker)) > 0
    ? order
        .slice(
          0,
          order.findIndex((it) => it.startsWith(asker)),
        )
        .map(() => "j")
    : []) {
    await page.keyboard.press(step);
  }
  await choose(key);
  await page.getByRole("link", { name: asker }).waitFor({ state: "detached" });
}
await see("Nobody needs you");
assert.match(drover(["log", "importer"]), /Postgres/);

await go("access");
await see(/5\dm left/);
await look("access");
await press("Revoke");
await see("the user revoked it");

await go(`sessions/${flaky}`);
await see("Turn 1 done");
await look("session");
await page
  .locator("input[type=file]")
  .setInputFiles({ name: "trace.txt", mimeType: "text/plain", buffer: Buffer.from("baa") });
await see("trace.txt");
await page.locator("select[name=mode]").selectOption("edit");
await see("mode: edit");
await press("Send");
await see(/Attached file: .*trace.txt/);
await press("Interrupt");
await follow("Changes");
await see("+three");
await press("Land");
await press("Land", dialog);
await see("Landed in main.");
await look("landed");
assert.match(readFileSync("list", "utf8"), /three/);

await go("machines");
await page.getByText("What they can do").nth(1).waitFor();
await page.getByText("What they can do").first().click();
await look("machines");
await go("usage");
await see(/fake: \d/);
await look("usage");

writeFileSync(
  "../ship.toml",
  `version = 1
name = "ship"
step = [
  { name = "build", run = "echo built" },
  { name = "test", needs = ["build"], for_each = ["unit", "browser"], run = "true" },
  { name = "sign-off", needs = ["test"], approve = "Ship it today?" },
  { name = "announce", needs = ["sign-off"], run = "echo shipped to the flock" },
]
`,
);
drover(["workflow", "run", "../ship.toml", "--detach"]);
await go("workflows");
await page.getByRole("link", { name: "ship" }).click();
await see("Ship it today?");
await look("workflow");
await press("Allow");
await see("shipped to the flock");

await finish();
