// The day of farm.py through the TypeScript SDK.
import assert from "node:assert/strict";
import { createRequire } from "node:module";

const resolve = createRequire(`${process.env.SDKS}/`).resolve;
const { createSdkMcpServer, query, tool } = await import(resolve("@anthropic-ai/claude-agent-sdk"));
const { z } = await import(resolve("zod"));

const asked = [];
const counted = [];
const count = tool("count", "Counts animals", { kind: z.string() }, async ({ kind }) => {
  counted.push(kind);
  return { content: [{ type: "text", text: `seven of ${kind}` }] };
});

async function canUseTool(name, input) {
  asked.push(name);
  return input.command?.includes("sold") ? { behavior: "deny", message: "Not for sale." } : { behavior: "allow", updatedInput: input };
}

async function resultsOf(prompt, more) {
  const mcpServers = { farm: createSdkMcpServer({ name: "farm", tools: [count] }) };
  const messages = query({ prompt, options: { pathToClaudeCodeExecutable: process.argv[2], mcpServers, ...more } });
  const results = [];
  for await (const message of messages) {
    if (message.event?.delta?.text === "Zzz") await messages.interrupt();
    if (message.type === "result") results.push(message);
    if (results.length === 3) break;
  }
  return results;
}

// All are written at once, and each waits for its turn.
async function* prompts() {
  for (const content of ["Shear.", "Sell.", "Dream."]) yield { type: "user", message: { role: "user", content }, parent_tool_use_id: null };
}

const [shorn, sold, dreamt] = await resultsOf(prompts(), { canUseTool, includePartialMessages: true, systemPrompt: "You are a shepherd." });
assert.deepEqual([shorn.subtype, shorn.result, shorn.num_turns], ["success", "All shorn.", 3]);
assert.deepEqual([asked, counted], [["Bash", "mcp__farm__count", "Bash"], ["ewe"]]);
assert.deepEqual(sold.permission_denials.map((denial) => denial.tool_name), ["Bash"]);
assert.deepEqual([dreamt.subtype, dreamt.terminal_reason], ["error_during_execution", "aborted_streaming"]);

const systemPrompt = { type: "preset", preset: "claude_code", append: "Mind the ram." };
const later = { resume: shorn.session_id, permissionMode: "bypassPermissions", allowDangerouslySkipPermissions: true, systemPrompt };
const results = await resultsOf("Count again.", later);
assert.deepEqual(results.map((it) => [it.session_id, it.result]), [[shorn.session_id, "Counted."]]);
assert.deepEqual(counted, ["ewe", "ram"]);

await assert.rejects(resultsOf("Shear.", { hooks: { Stop: [{ hooks: [async () => ({})] }] } }), /the option hooks/);
