"""A day on the farm through the Python SDK. The test cuts the link during the first turn."""

import asyncio
import sys

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    PermissionResultAllow,
    PermissionResultDeny,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    create_sdk_mcp_server,
    query,
    tool,
)

asked, counted = [], []


@tool("count", "Counts animals", {"kind": str})
async def count(arguments):
    counted.append(arguments["kind"])
    return {"content": [{"type": "text", "text": f"seven of {arguments['kind']}"}]}


async def permit(name, arguments, _context):
    asked.append(name)
    if "sold" in arguments.get("command", ""):
        return PermissionResultDeny(message="Not for sale.")
    return PermissionResultAllow()


def options(**more):
    farm = create_sdk_mcp_server("farm", tools=[count])
    return ClaudeAgentOptions(cli_path=sys.argv[1], mcp_servers={"farm": farm}, **more)


async def turn(client, prompt):
    await client.query(prompt)
    messages = []
    async for message in client.receive_response():
        messages.append(message)
        if isinstance(message, StreamEvent) and message.event.get("delta", {}).get("text") == "Zzz":
            await client.interrupt()
    assert isinstance(messages[0], SystemMessage) and messages[0].subtype == "init", messages
    return messages[-1]


async def main():
    first = options(can_use_tool=permit, include_partial_messages=True, system_prompt="You are a shepherd.")
    async with ClaudeSDKClient(first) as client:
        shorn = await turn(client, "Shear.")
        assert (shorn.subtype, shorn.result, shorn.num_turns) == ("success", "All shorn.", 3), shorn
        assert (asked, counted) == (["Bash", "mcp__farm__count"], ["ewe"]), (asked, counted)
        sold = await turn(client, "Sell.")
        assert [denial["tool_name"] for denial in sold.permission_denials] == ["Bash"], sold
        dreamt = await turn(client, "Dream.")
        assert (dreamt.subtype, dreamt.terminal_reason) == ("error_during_execution", "aborted_streaming"), dreamt

    preset = {"type": "preset", "preset": "claude_code", "append": "Mind the ram."}
    later = options(resume=shorn.session_id, allowed_tools=["Bash(touch *)", "mcp__farm"], system_prompt=preset)
    results = [it async for it in query(prompt="Count again.", options=later) if isinstance(it, ResultMessage)]
    assert [(it.session_id, it.result) for it in results] == [(shorn.session_id, "Counted.")], results
    assert counted == ["ewe", "ram"], counted


asyncio.run(main())
