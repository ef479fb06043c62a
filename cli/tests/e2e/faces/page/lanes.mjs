// What a lane's page says of files that are left out, of a conflict, and of commits that are not pushed.

import assert from "node:assert/strict";
import { dialog, finish, follow, fromMenu, look, page, press, see, session, sh, url } from "./browser.mjs";

await page.goto(`${url}#/sessions`);
await see("Conflict in list");
await page.goto(`${url}#/sessions/${session("torn").id}`);
await press("Land");
await see("Settle the conflict in list first", dialog);
await page.goto(`${url}#/sessions`);
await see("Conflict in list");
sh("git merge --abort", session("torn").dir);
await page.getByText("Conflict in list").waitFor({ state: "detached" });

await page.goto(`${url}#/sessions/${session("large").id}`);
await follow("2 files changed");
await see("Not shown, since left out of the checkpoints: dump");
await follow("Chat");
await press("Undo");
await see("Not touched, since left out of the checkpoints: dump");

await page.goto(`${url}#/sessions/${session("s").id}`);
await fromMenu("Publish…");
await see("mine", dialog);
await press("Publish", dialog);
await see("Not for review (Shepherd)");
await look("unpushed");
assert.equal(sh("git -C ../origin branch --list 'agent/*'"), "");
await press("Yes");
await see("Published.");
await page.reload();
assert.equal(
  await page.getByRole("link", { name: "Pull request" }).getAttribute("href"),
  "https://forge.example/pull/1",
);
await finish();
