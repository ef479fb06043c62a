// What the user must be told. The host's snapshot is a stand-in here.

import assert from "node:assert/strict";
import { drover, finish, look, page, see, url } from "./browser.mjs";

drover(["run", "fake", "hi", "--name", "s"]);
const ask = (id, name, input) => ({
  ask_id: id,
  kind: "permission",
  tool_name: name,
  input,
  options: ["allow", "always", "deny"],
});
const asks = [
  ask("A", "drover", { description: `stop the session <b>other</b>\n${"baa ".repeat(50_000)}the very end` }),
  ask("B", "Bash", { command: "make \u202ella", approval_warning: "It runs outside the sandbox." }),
];
const snapshot = {
  type: "snapshot",
  rev: 1,
  machines: [],
  sessions: [{ ...JSON.parse(drover(["ls", "--json"])), asks }],
  warnings: [{ code: "io", message: "The database was damaged.", hint: "Add your rules again." }],
};
await page.routeWebSocket(/page\/state/, (socket) => {
  socket
    .connectToServer()
    .onMessage((message) =>
      socket.send(JSON.parse(message).type === "host" ? JSON.stringify({ type: "host", note: snapshot }) : message),
    );
});
await page.goto(`${url}#/inbox`);
await Promise.all(
  ["stop the session <b>other</b>", "the very end", "make \ufffdlla", "It runs outside the sandbox."].map((text) =>
    see(text),
  ),
);
assert.match(await page.locator(".warnings[role=alert]").innerText(), /damaged\.\s+Add your rules again/);
// The page hears of a scroll only with its next frame, and a click may come first.
const always = page.getByRole("button", { name: "Always…" }).last();
await always.scrollIntoViewIfNeeded();
await always.click({ trial: true });
const hasMoved = await always.evaluate((button) => {
  const before = button.getBoundingClientRect().top;
  button.closest("main").scrollBy(0, -10);
  const after = button.getBoundingClientRect().top;
  button.dispatchEvent(new MouseEvent("click", { detail: 1 }));
  return after !== before;
});
assert.ok(hasMoved);
await see("Always allow what the agent counts as like this Bash call?");
await look("warnings");
await finish();
