// A conversation from outside drover is adopted, and its agent's wire is read.

import assert from "node:assert/strict";
import {
  begin,
  dialog,
  finish,
  fromMenu,
  go,
  look,
  page,
  press,
  promptsOf,
  say,
  see,
  session,
  sh,
} from "./browser.mjs";

await go("sessions/new");
await page.getByLabel("Agent").selectOption("claude");
await press("Adopt a conversation…");
await see("There is none", dialog);
await press("Cancel", dialog);
sh(`mkdir ~/pen; cd ~/pen; '${process.env.CLAUDE}' -p 'Be rude.' </dev/null`);
await press("Adopt a conversation…");
await dialog.getByRole("radio").check();
await dialog.getByLabel("Name").fill("stray");
await look("adopt");
await press("Adopt", dialog);
await see("Adopted here");
assert.deepEqual([promptsOf("stray"), session("stray").dir], [["Be rude."], `${process.env.HOME}/pen`]);

begin("its wire");
await fromMenu("The agent's wire");
await see("No line was kept", dialog);
await press("Keep lines", dialog);
await see("Lines are kept", dialog);
await press("Close", dialog);
await say("Be rude.");
await see("Turn 2 done");
await say("/wire ");
await see(/^> .*Be rude\./, dialog);
await see(/^< .*<script>/, dialog);
await look("wire");
assert.equal(await page.evaluate(() => window.hit), undefined);
await finish();
