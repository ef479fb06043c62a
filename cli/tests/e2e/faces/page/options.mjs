// A new session takes a profile, and the rarer options of `run`.

import assert from "node:assert/strict";
import { begin, drover, finish, go, journal, look, page, press, say, see, session, sh } from "./browser.mjs";

const field = (label) => page.getByLabel(label, { exact: true });
const more = page.locator("summary", { hasText: "More options" });
const agentOf = (name) => {
  const pids = sh(`grep -lzx 'FLOCK=${name} = 12' /proc/*/environ 2>/dev/null || true`).match(/\d+/g) ?? [];
  return pids.map((pid) => sh(`tr '\\0' ' ' < /proc/${pid}/cmdline || true`)).join("\n");
};

drover(["profile", "add", "careful", "claude", "--mode", "plan", "--memory", "4G", "--arg", "--max-turns=7"]);
await go("sessions/new");
await press("careful");
await see("More options: 2 set");
await look("profile");
await more.click();
const values = ["Memory limit", "Arguments"].map((label) => field(label).inputValue());
assert.deepEqual(await Promise.all(values), ["4096M", "--max-turns=7"]);

begin("mistakes");
for (const [label, typed, said] of [
  ["Environment", "FLOCK", "a line that sets no variable: FLOCK"],
  ["Memory limit", "4", "is not a size"],
  ["MCP servers", "{", "are not JSON"],
  ["MCP servers", '{"mcpServers": {"shears": {}}}', 'the MCP server "shears" has no command'],
  ["Account", "nobody", /account.*nobody/],
]) {
  const before = await field(label).inputValue();
  await field(label).fill(typed);
  await say("Be rude.");
  await see(said);
  await field(label).fill(before);
}
assert.equal(drover(["ls", "--json"]), "");
assert.equal(await page.locator(".toast").count(), 0);

begin("a start");
await page.reload();
await more.click();
await field("Name").fill("s");
await field("Environment").fill("\r\n FLOCK=s = 12\r\n\r\n");
await field("MCP servers").fill('\ufeff{"mcpServers": {"shears": {"command": "false"}}}\r\n');
await field("Keep its wire").check();
await field("In the sandbox").check();
await field("It may also write").fill("~/pen");
sh("mkdir ~/pen");
await look("options");
await field("In the sandbox").uncheck();
await say("Be rude.");
await see("Turn 1 done");
assert.deepEqual([session("s").agent, session("s").mode], ["claude", "plan"]);
assert.match(agentOf("s"), /--max-turns=7/);
assert(journal("s").some((event) => event.subtype === "wire" && JSON.stringify(event.line).includes("shears")));

begin("in a terminal");
await go("sessions/new");
await more.click();
await field("Name").fill("t");
await field("In its own terminal UI").check();
await press("Start");
await see("Claude Code", page.locator(".xterm"));
assert.equal(session("t").terminal, true);
await finish();
