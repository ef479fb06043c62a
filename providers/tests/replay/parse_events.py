"""Gives each line of stdin to the official Python SDK's parser, and prints how many it has taken."""

import json
import sys

from claude_agent_sdk._errors import MessageParseError
from claude_agent_sdk._internal.message_parser import parse_message

count = 0
for line in sys.stdin:
    try:
        assert parse_message(json.loads(line)) is not None, line[:2000]
    except MessageParseError as error:
        sys.exit(f"{error!r}\n{line[:2000]}")
    count += 1
print(count)
