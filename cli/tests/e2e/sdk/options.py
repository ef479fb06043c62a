"""The SDK's options on the fake agent: each holds, or fails by its name."""

import asyncio
import sys
import uuid

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, HookMatcher, PermissionResultAllow, query


async def result_of(prompt="Touch.", **options):
    options = ClaudeAgentOptions(cli_path=sys.argv[1], stderr=lambda _line: None, **options)
    return [message async for message in query(prompt=prompt, options=options)][-1]


async def error_of(call):
    try:
        return f"no error, but {await call}"
    except Exception as error:  # noqa: BLE001 - the SDK raises a bare Exception for a refused request
        return str(error)


async def hook(*_arguments):
    return {}


async def main():
    for options, name in [
        ({"max_turns": 2}, "max_turns"),
        ({"disallowed_tools": ["Bash"]}, "disallowed_tools"),
        ({"allowed_tools": ["Edit(src/**)"]}, "allowed_tools"),
        ({"hooks": {"Stop": [HookMatcher(hooks=[hook])]}}, "hooks"),
        ({"effort": "high"}, "effort"),
        ({"permission_mode": "auto"}, "auto"),
        ({"resume": "nobody"}, "nobody"),
        ({"output_format": {"type": "json_schema", "schema": {"type": "object"}}}, "json-schema"),
    ]:
        error = await error_of(result_of(**options))
        assert name in error and not error.startswith("no error"), (options, error)

    for options, denials in [
        ({}, 1),
        ({"allowed_tools": ["Bash(touch *)"]}, 0),
        ({"allowed_tools": ["Bash(touch other)"]}, 1),
        ({"permission_mode": "acceptEdits"}, 1),
        ({"permission_mode": "bypassPermissions"}, 0),
    ]:
        assert len((await result_of(**options)).permission_denials) == denials, options

    chosen = str(uuid.uuid4())
    assert (await result_of(session_id=chosen, permission_mode="bypassPermissions")).session_id == chosen
    assert "in use" in await error_of(result_of(session_id=chosen))
    resumed = await result_of(resume=chosen)
    assert (resumed.session_id, len(resumed.permission_denials)) == (chosen, 1), resumed
    forked = await result_of(resume=chosen, fork_session=True)
    assert forked.session_id != chosen
    assert (await result_of(continue_conversation=True)).session_id == forked.session_id

    async def permit(name, arguments, _context):
        more = {"answers": {"Which?": "Ram"}} if name == "AskUserQuestion" else {"command": "true"}
        return PermissionResultAllow(updated_input=arguments | more)

    async with ClaudeSDKClient(ClaudeAgentOptions(cli_path=sys.argv[1], can_use_tool=permit)) as client:

        async def turn(prompt):
            await client.query(prompt)
            return [message async for message in client.receive_response()]

        changed = await turn("Touch.")
        assert "updated_input" in str(changed) and len(changed[-1].permission_denials) == 1, changed
        assert (await turn("Ask."))[-1].result == "The ram."
        await client.set_model("other")
        await client.set_permission_mode("bypassPermissions")
        later = await turn("Touch.")
        assert (later[0].data["model"], later[0].data["permissionMode"]) == ("other", "bypassPermissions"), later
        assert later[-1].permission_denials == [], later
        assert "rewind_files" in await error_of(client.rewind_files("x"))


asyncio.run(main())
