#!/usr/bin/env python3
"""The ACP agent behind every subject. A prompt ends with `word`, `pace`, `flood`, `talk` or `calls`, and a count."""

import json
import re
import sys
import time

PACE_SECONDS = 1 / 250
# A flood is one message. Talk is the same, but a tool call ends its message this often.
MESSAGE_CHUNKS = 1000
UPDATE = b'{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":%s}}\n'
# 64 bytes of text.
CHUNK = UPDATE % b'{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"<%061d> "}}'
CALL = UPDATE % b'{"sessionUpdate":"tool_call","toolCallId":"%d","title":"Think","kind":"think","status":"completed"}'
RESULTS = {
    "initialize": {"protocolVersion": 1, "agentCapabilities": {}, "authMethods": []},
    "session/new": {"sessionId": "s"},
    "session/prompt": {"stopReason": "end_turn"},
}
out = sys.stdout.buffer


def play(kind: str, count: int) -> None:
    for number in range(count):
        if kind == "pace":
            time.sleep(PACE_SECONDS)
            out.write(CHUNK % time.monotonic_ns())
            out.flush()
        elif kind == "talk" and number % MESSAGE_CHUNKS == 0:
            out.write(CALL % number)
        else:
            out.write((CALL if kind == "calls" else CHUNK) % number)


for line in sys.stdin:
    request = json.loads(line)
    if request.get("method") == "session/prompt":
        kind, count = re.findall(r"(word|pace|flood|talk|calls) (\d+)", line)[-1]
        play(kind, int(count))
    if "id" in request:
        result = RESULTS.get(request["method"], {})
        out.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode() + b"\n")
        out.flush()
