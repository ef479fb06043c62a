// Grants that change elsewhere, and a long audit log.

import assert from "node:assert/strict";
import { api, drover, finish, go, page, press, see, seeNo, startFake } from "./browser.mjs";

drover(["target", "add", "github", "--tool", "gh", "--no-check", "--secret-stdin"], "not-a-real-token");
startFake("release", [
  '{ mcp = { tool = "request_access", input = { target = "github", scopes = ["deploy"], reason = "To ship" } } }',
]);
await go("inbox");
await press("Allow");
await go("access");
await see(/5\dm left/);
drover(["grant", "revoke", (await api("grants"))[0].id]);
await seeNo(/5\dm left/);
const audit = page.getByRole("region", { name: "Audit log" });
await see("release", audit.getByRole("row").filter({ hasText: "revoked" }));

for (let round = 0; round < 125; round++) {
  await api("rules", { add: { verdict: "ask" } });
  await api("rules", { remove: 1 });
}
const { rows } = await api("verify_audit");
await audit.getByRole("row").nth(rows).waitFor();
await page.reload();
await press(`Show older (${rows - 200} more)`);
await audit.getByRole("link", { name: "release" }).first().waitFor();
assert.equal(await audit.getByRole("row").count(), rows + 1);
await finish();
