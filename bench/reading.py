"""Stamps raw bytes as they arrive and parses them afterwards, so that the reader is no bottleneck."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

NUMBER = re.compile(rb"<(\d{61})>")


@dataclass
class Reading:
    """One turn. It begins when this is made."""

    began: int = field(default_factory=time.monotonic_ns)
    pieces: list[tuple[int, bytes]] = field(default_factory=list)

    def read(self, read: Callable[[int], bytes], until: bytes | None = None) -> "Reading":
        tail = b""
        while piece := read(1 << 20):
            self.pieces.append((time.monotonic_ns(), piece))
            if until and (until in piece or until in tail + piece[: len(until)]):
                break
            tail = piece[-64:]
        return self

    def chunks(self) -> list[tuple[int, int]]:
        """When each chunk arrived, and its number. The whole messages that repeat them don't count."""
        found: list[tuple[int, int]] = []
        unfinished: list[bytes] = []
        for stamp, piece in self.pieces:
            unfinished.append(piece)
            if b"\n" in piece:
                *lines, rest = b"".join(unfinished).split(b"\n")
                unfinished = [rest]
                streamed = (line for line in lines if b"text_delta" in line or b"agent_message_chunk" in line)
                found += [(stamp, int(number)) for line in streamed for number in NUMBER.findall(line)]
        return found

    def first_token_ms(self) -> float:
        return (self.chunks()[0][0] - self.began) / 1e6

    def delay_us(self, *shares: float) -> list[float]:
        delays = sorted(arrived - sent for arrived, sent in self.chunks())
        return [delays[int(share * len(delays))] / 1e3 for share in shares]
