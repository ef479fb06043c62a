// The choices for a new session that few starts need, as they were typed.

import { fieldsOf } from "../api/json";
import type { Failure, Run } from "../api/types";

export const NO_OPTIONS = {
  account: "",
  onLimit: "",
  args: "",
  memory: "",
  env: "",
  mcpServers: "",
  sandboxRead: "",
  sandboxWrite: "",
  isInTerminal: false,
  keepsWire: false,
};

export type Options = typeof NO_OPTIONS;

export const given = (text: string): string | undefined => text.trim() || undefined;

export const linesOf = (text: string): string[] => text.split("\n").flatMap((line) => given(line) ?? []);

export const stepsOf = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

const mistake = (message: string, hint: string): Failure => ({ code: "usage", message, hint });

/** Takes a line as it is pasted from a shell or a `.env` file. */
function variableOf(line: string): [string, string] {
  const [, name, value] = /^(?:export\s+)?([^\s=]+)=(.*)$/s.exec(line) ?? [];
  if (name === undefined || value === undefined)
    throw mistake(`Environment has a line that sets no variable: ${line.split("=")[0]}`, "write it as NAME=VALUE");
  return [name, value.replace(/^(["'])(.*)\1$/s, "$2")];
}

function mebibytesOf(text: string): number | undefined {
  if (!given(text)) return undefined;
  const [, amount, unit = ""] = /^([\d.]+)\s*([MG])I?B?$/.exec(text.trim().toUpperCase()) ?? [];
  const mebibytes = Math.floor(Number(amount) * (unit === "G" ? 1024 : 1));
  if (Number.isSafeInteger(mebibytes) && mebibytes >= 1) return mebibytes;
  throw mistake(`The memory limit is not a size: ${text}`, "write it with its unit, such as 500M or 4G");
}

/** The host checks each server. */
function serversOf(text: string): Run["mcp_servers"] {
  if (!given(text)) return undefined;
  const example = 'write it like {"mcpServers": {"name": {"command": "program", "args": []}}}';
  let file: Record<string, unknown>;
  try {
    file = fieldsOf(JSON.parse(text.trim()));
  } catch (thrown) {
    throw mistake(`The MCP servers are not JSON. ${String(thrown)}`, example);
  }
  const servers = file.mcpServers ?? file.servers;
  if (!servers) throw mistake('The MCP servers have no "mcpServers"', example);
  return servers as Run["mcp_servers"];
}

/** Throws a `Failure` if one of them can't be read. The sandbox's paths are not among them. */
export function launchOf(options: Options): Partial<Run> {
  return {
    on_limit: stepsOf(options.onLimit),
    args: linesOf(options.args),
    memory_mib: mebibytesOf(options.memory),
    env: Object.fromEntries(
      linesOf(options.env)
        .filter((line) => !line.startsWith("#"))
        .map(variableOf),
    ),
    mcp_servers: serversOf(options.mcpServers),
    terminal: options.isInTerminal,
    dump_wire: options.keepsWire,
  };
}
