// What stands until it is taken back: an "always", and a route.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { drover, finish, look, page, press, see, url } from "./browser.mjs";

writeFileSync("../asks.toml", `version = 1\n${'[[turn]]\nsteps = [{ run = "touch wool" }]\n'.repeat(3)}`);
const id = drover(["run", "fake", "go", "--name", "s", "--scenario", "../asks.toml", "--detach"]);
const session = () => JSON.parse(drover(["ls", "--json"]));

await page.goto(`${url}#/sessions/${id}`);
await page.getByRole("button", { name: "Always…" }).dblclick();
const covers = session().asks[0].always_covers;
await see(`Always allow ${covers}?`);
await look("always");
await press("Back");
await press("Always…");
assert.equal(session().state, "needs_you");
await press("Always allow");
await see("Turn 1 done");
drover(["send", "s", "again"]);
await page.locator(".dock").getByText("Always allowed").waitFor();

drover(["machine", "add", "box", "--via", "env"]);
drover(["delegation", "allow", "box", "local"]);
await page.goto(`${url}#/access`);
await page.getByRole("region", { name: "Always allowed" }).getByText(covers).waitFor();
await page.getByRole("region", { name: "Routes" }).getByText("box").waitFor();
await look("standing");
await press("Take back");
await see("Nothing is.");
await press("Revoke");
await see("Agents ask before");
assert.deepEqual(JSON.parse(drover(["delegation", "--json"])).routes, []);
drover(["send", "s", "once more", "--detach"]);
await page.getByRole("link", { name: "Inbox" }).click();
await page.locator(".ask").getByText("touch wool").waitFor();
await finish();
