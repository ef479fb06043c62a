// What a lane's page says of files that are left out, of a conflict, and of commits that are not pushed.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { drover, finish, page, press, see, url } from "./browser.mjs";

const sessions = drover(["ls", "--json"]).split("\n").filter(Boolean).flatMap((line) => JSON.parse(line));
const session = (name) => sessions.find((it) => it.name === name);

await page.goto(`${url}#/sessions`);
await see("Conflict in list");
execFileSync("git", ["merge", "--abort"], { cwd: session("torn").dir });
await page.getByText("Conflict in list").waitFor({ state: "detached" });

await page.goto(`${url}#/sessions/${session("large").id}`);
await press("2 files changed");
await see("Not shown, since left out of the checkpoints: dump");
await press("Undo");
await see("Not touched, since left out of the checkpoints: dump");

const questions = [];
page.removeAllListeners("dialog");
page.on("dialog", (dialog) => {
  questions.push([dialog.message(), execFileSync("git", ["-C", "../origin", "branch", "--list", "agent/*"]).toString()]);
  void dialog.accept();
});
await page.goto(`${url}#/sessions/${session("s").id}`);
await see("agent/s-1");
await press("Publish");
await see("Pull request");
assert.match(questions[1][0], /Not for review \(Shepherd\)/);
assert.equal(questions[1][1], "");
await finish();
