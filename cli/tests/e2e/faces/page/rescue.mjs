// A session whose box is lost goes on from its backup, and lands in another checkout.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { begin, dialog, finish, fromMenu, go, look, page, press, see, seeNo, session, sh } from "./browser.mjs";

await go(`sessions/${session("s").id}`);
await see("It can go on from the backup of turn 1");
await look("lost-box");
await press("Rescue…");
await dialog.waitFor();
assert.deepEqual(await dialog.getByRole("option").allInnerTexts(), ["local"]);
await look("rescue");
await press("Rescue", dialog);
await see("It goes on from turn 1 on local");
await see("Rescued from the host's backup");
assert.deepEqual(await page.locator(".prompt").allInnerTexts(), ["go"]);
await page.reload();
await see("Turn 2: two\n\nA queued prompt: three", page.getByLabel("Lost"));
await seeNo("It can go on from the backup");
await look("rescued");
assert.equal(session("s").machine, "local");

begin("landing elsewhere");
sh("git clone -q . ~/other");
const landIn = async (dir) => {
  await press("Land");
  await dialog.getByLabel("Into a local checkout").fill(dir);
  await dialog.getByLabel("Commit message").fill("One");
  await see(`merged into ${dir} on local`, dialog);
  await press("Land", dialog);
};
await landIn("~/nowhere");
await see("name a clone of the project");
await look("landed-nowhere");
await press("Land");
assert.equal(await dialog.getByLabel("Into a local checkout").inputValue(), "~/nowhere");
await press("Cancel", dialog);
await landIn("~/other");
await see(`Landed in main of ${process.env.HOME}/other.`);
assert.deepEqual([existsSync(`${process.env.HOME}/other/one`), existsSync("one")], [true, false]);
await see("Turn 2: two", page.getByLabel("Lost"));
await see("landed in another checkout");
await press("Land");
await see("no new changes", dialog);
await press("Land", dialog);
await see(/not among its listed changes:\s+\w+ One\s+They change: one/);
await look("landed-elsewhere");
await press("No");
await see("you declined to land the earlier commits");
await see("Landing was declined");
assert(!existsSync("one"));

begin("another checkout that lacks more than the lane's work");
sh("git clone -q . ~/stale; touch private; git add .; git commit -qm Private");
await fromMenu("Merge main into the lane");
await see("private");
await landIn("~/stale");
await see(/listed changes:\s+\w+ Private\s+They change: private/);
await page.reload();
await press("Yes");
await see(`Landed in main of ${process.env.HOME}/stale.`);
assert.equal(sh("ls ~/stale/one ~/stale/private | wc -l"), "2");
await press("Land");
const fields = ["Into a local checkout", "Commit message"].map((label) => dialog.getByLabel(label).inputValue());
assert.deepEqual(await Promise.all(fields), ["", ""]);
await finish();
