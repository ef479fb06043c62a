// Plays an editor, with ACP's own client library, which also checks each message against the schema.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";

const acp = await import(`${process.env.TOOLS}/@agentclientprotocol/sdk/dist/v1/stable/acp.js`);
const { agent, client } = acp.methods;

async function connect(work) {
  const drover = spawn(process.env.DROVER, process.argv.slice(2), { stdio: ["pipe", "pipe", "inherit"] });
  const editor = { updates: [], asks: [], onUpdate() {} };
  editor.text = (kind) => editor.updates.filter((it) => it.sessionUpdate === kind).map((it) => it.content.text).join("");
  await acp
    .client({ name: "test" })
    .onNotification(client.session.update, ({ params }) => {
      editor.updates.push(params.update);
      editor.onUpdate(params.update.content?.text ?? "");
    })
    .onRequest(client.session.requestPermission, ({ params }) => {
      editor.asks.push(params);
      return { outcome: { outcome: "selected", optionId: params.options.find((it) => it.kind === "allow_once").optionId } };
    })
    .connectWith(acp.ndJsonStream(Writable.toWeb(drover.stdin), Readable.toWeb(drover.stdout)), async (peer) => {
      assert((await peer.request(agent.initialize, { protocolVersion: 1 })).agentCapabilities.loadSession);
      await work(peer, editor);
    });
  drover.stdin.end();
}

const where = { cwd: "/nowhere/on/the/box", mcpServers: [] };
let sessionId;
const prompt = async (peer, text) => (await peer.request(agent.session.prompt, { sessionId, prompt: [{ type: "text", text }] })).stopReason;

await connect(async (peer, editor) => {
  const session = await peer.request(agent.session.new, where);
  sessionId = session.sessionId;
  assert.deepEqual([session.modes.currentModeId, session.modes.availableModes.map((mode) => mode.id)], ["ask", ["ask", "edit", "plan", "full"]]);

  editor.onUpdate = (text) => text.includes("is down") && console.log('"told that the link is down"');
  assert.equal(await prompt(peer, "Shear."), "end_turn");
  const [call, ...ends] = editor.updates.filter((it) => it.toolCallId);
  assert.deepEqual([editor.asks.length, editor.asks[0].toolCall.toolCallId, call.kind], [1, call.toolCallId, "execute"]);
  assert.deepEqual([ends.map((it) => it.status), editor.text("agent_message_chunk")], [["completed"], "All shorn."]);

  editor.onUpdate = (text) => text.includes("Z") && peer.notify(agent.session.cancel, { sessionId });
  assert.equal(await prompt(peer, "Dream."), "cancelled");
  await peer.request(agent.session.setMode, { sessionId, modeId: "edit" });
});

await connect(async (peer, editor) => {
  assert.deepEqual((await peer.request(agent.session.list, {})).sessions.map((it) => it.sessionId), [sessionId]);
  const { modes } = await peer.request(agent.session.load, { sessionId, ...where });
  assert.deepEqual([modes.currentModeId, editor.text("user_message_chunk"), editor.text("agent_message_chunk")], ["edit", "Shear.Dream.", "All shorn.Zzz"]);
  assert.equal(await prompt(peer, "Write."), "end_turn");
  assert.deepEqual([editor.asks, editor.updates.findLast((it) => it.kind === "edit").content[0].newText], [[], "baa\n"]);
});
