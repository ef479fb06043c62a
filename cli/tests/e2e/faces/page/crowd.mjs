// Sixty sessions, with long names and long errors.

import assert from "node:assert/strict";
import { api, drover, finish, follow, go, look, page, press, runStep, see, startFake } from "./browser.mjs";

const long = "migrate-the-billing-service-to-the-new-ledger-schema-and-back-1";
const error = `The model's API failed: ${"upstream_connect_error_or_disconnect_before_headers_".repeat(8)}\n${"    at fetch (node:internal/deps/undici/undici:13510:13)\n".repeat(30)}`;
startFake(
  long,
  [
    `${runStep(`mkdir -p ${long}; echo ${long.repeat(4)} > ${long}/${long}.txt; echo a > list`)}, { fail = ${JSON.stringify(error)} }`,
  ],
  "--lane",
  "--mode",
  "full",
);
startFake(`${long.slice(0, -1)}2`, [runStep(`echo ${long.repeat(9)}`)], "--lane");
startFake("toiler", [`${runStep("echo b > list")}, { hang = {} }`], "--lane", "--mode", "full");
const tasks = [
  "Fix the flaky retry test",
  `Explain ${long.repeat(3)}`,
  "Upgrade the dependencies, then update the changelog and tell me what has broken since the last release",
];
for (let nth = 0; nth < 57; nth++) {
  const { session_id: session } = await api("run", {
    agent: "fake",
    name: `task-${nth}`,
    prompt: { text: tasks[nth % 3] },
  });
  await api("wait", { names: [session] });
  if (nth % 4 === 0) await api("stop", { session });
}
drover(["send", "task-1", "once more"]);

await go("");
const names = (column) => page.getByRole("region", { name: column }).locator(".name").allInnerTexts();
await see("its last turn failed");
assert.deepEqual(
  [await names("Needs you"), (await names("Idle")).slice(0, 3)],
  [[`${long.slice(0, -1)}2`], ["task-1", "task-55", "task-54"]],
);
await see(tasks[0], page.locator(".card"));
await look("crowd");
await page.getByLabel("Filter").fill("FAILED billing");
await see("59 sessions hidden");
await look("crowd-filtered");
await follow(long);
await see("Turn 1 failed");
await look("crowd-error");
await press("More");
await look("crowd-menu");
await press("Close");
await follow("Changes");
await page.locator(".diff-line").first().waitFor();
await look("crowd-review");
await go("inbox");
await look("crowd-inbox");
await follow(`${long.slice(0, -1)}2`);
await page.locator(".session .ask").waitFor();
await look("crowd-ask");
await finish();
