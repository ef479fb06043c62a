// A run's graph, and the whole output of its steps.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { drover, finish, follow, go, look, page, see } from "./browser.mjs";

writeFileSync(
  "../ship.toml",
  `version = 1
name = "ship"
step = [
  { name = "build", for_each = ["api", "web"], run = "true" },
  { name = "test", needs = ["build"], for_each = ["api", "web"], run = "true" },
  { name = "review", run = ["sh", "-c", "seq -f 'remark %g' 300; echo 'Verdict: ship it'"] },
  { name = "pack", needs = ["review"], run = "true" },
  { name = "smoke", needs = ["review", "pack", "test"], run = ["sh", "-c", "seq -f 'out %g' 150; seq -f 'err %g' 150 >&2; exit 1"] },
]
`,
);
spawnSync(process.env.DROVER, ["workflow", "run", "../ship.toml"]);
await go("workflows");
await look("runs");
await follow("ship");
const output = (label) => page.getByRole("group", { name: label, exact: true });
await see("err 150", output("Standard error"));
assert.match(await output("Standard error").innerText(), /^err 1\n/);
assert.equal((await output("Output").innerText()).split("\n").length, 150);
assert.match(
  await output("Details").innerText(),
  /^\[90 earlier lines\]\nout 91\n.*out 150\n\[90 earlier lines\]\nerr 91\n/s,
);
assert.match(drover(["workflow", "show", "ship-1", "smoke"]), /^out 1\n.*\nerr 1\n/s);
await look("workflow-failed");

const edges = await page
  .locator(".graph path")
  .evaluateAll((all) => all.map((it) => `${it.dataset.from}${it.matches(".is-by-item") ? "=" : ">"}${it.dataset.to}`));
assert.deepEqual(edges.toSorted(), ["build=test", "pack>smoke", "review>pack", "review>smoke", "test>smoke"]);
await page.getByRole("button", { name: "test[web]" }).click();
await see(/after build\[web\]$/);
await page.getByRole("button", { name: "review" }).click();
await see("Verdict: ship it", output("Output"));
await finish();
