#!/usr/bin/env python3
"""The ACP agent behind every subject. A prompt ends with the name of one of its `PLAYS`, and a count."""

import json
import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

PACE_SECONDS = 1 / 250
# A flood is one message. Talk is the same, but a tool call ends its message this often.
MESSAGE_CHUNKS = 1000
UPDATE = b'{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":%s}}\n'
TEXT = UPDATE % b'{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%s}}'
# 64 bytes of text.
CHUNK = TEXT % b'"<%061d> "'
CALL = UPDATE % b'{"sessionUpdate":"tool_call","toolCallId":"%d","title":"Think","kind":"think","status":"completed"}'
ASK = (
    b'{"jsonrpc":"2.0","id":%d,"method":"session/request_permission","params":{"sessionId":"s","toolCall":'
    b'{"toolCallId":"%d","title":"Run","kind":"execute","rawInput":{"command":"touch %d"}},"options":'
    b'[{"optionId":"y","name":"Yes","kind":"allow_once"},{"optionId":"n","name":"No","kind":"reject_once"}]}}\n'
)
# The refusal of this request repeats its method.
UNKNOWN = b'{"jsonrpc":"2.0","id":%d,"method":"' + b"m" * 100_000 + b'"}\n'
RESULTS = {
    "initialize": {"protocolVersion": 1, "agentCapabilities": {}, "authMethods": []},
    "session/new": {"sessionId": "s"},
    "session/prompt": {"stopReason": "end_turn"},
}
out = sys.stdout.buffer


def phrases(words_each: int) -> Iterator[bytes]:
    """The manual's words in a random order, so that no passage is repeated. Each phrase is a JSON string."""
    words = " ".join(page.read_text() for page in sorted(Path(__file__).parents[1].glob("docs/*.md"))).split()
    chooser = random.Random(1)
    while True:
        yield json.dumps(" ".join(chooser.choices(words, k=words_each)) + " ").encode()


def flood(count: int) -> None:
    for number in range(count):
        out.write(CHUNK % number)


def talk(count: int) -> None:
    for number in range(count):
        out.write((CHUNK if number % MESSAGE_CHUNKS else CALL) % number)


def calls(count: int) -> None:
    for number in range(count):
        out.write(CALL % number)


def pace(count: int) -> None:
    for _ in range(count):
        time.sleep(PACE_SECONDS)
        out.write(CHUNK % time.monotonic_ns())
        out.flush()


def prose(kilobytes: int, words_each: int = 100, pause: float = 0) -> None:
    left = kilobytes * 1000
    for phrase in phrases(words_each):
        out.write(TEXT % phrase)
        if pause:
            out.flush()
            time.sleep(pause)
        if (left := left - len(phrase) + 2) <= 0:
            return


def trickle(kilobytes: int) -> None:
    """Each chunk is read by itself, as a model's are."""
    prose(kilobytes, 2, 0.001)


def lump(megabytes: int) -> None:
    line = b"." * 98 + b"\\n"
    out.write(TEXT % (b'"' + line * 10_000 * megabytes + b'"'))


def asks(count: int) -> None:
    for number in range(count):
        out.write(ASK % (number, number, number))
    out.flush()
    sys.stdin.read()


def deaf(megabytes: int) -> None:
    """It reads the replies only when it has sent all of its requests, and says how many came."""
    for number in range(megabytes * 10):
        out.write(UNKNOWN % number)
    out.flush()
    out.write(CHUNK % sum(json.loads(sys.stdin.readline())["id"] == number for number in range(megabytes * 10)))


PLAYS: dict[str, Callable[[int], None]] = {"word": flood} | {
    play.__name__: play for play in [flood, talk, calls, pace, trickle, lump, asks, deaf]
}
PLAYS["prose"] = prose

for line in iter(sys.stdin.readline, ""):
    request = json.loads(line)
    if request.get("method") == "session/prompt":
        kind, count = re.findall(rf"({'|'.join(PLAYS)}) (\d+)", line)[-1]
        PLAYS[kind](int(count))
    if "id" in request:
        result = RESULTS.get(request["method"], {})
        out.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode() + b"\n")
        out.flush()
