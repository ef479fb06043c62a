"""Times keys in the full-screen client, in a real pty."""

import os
import pty
import select
import subprocess
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from subjects import Drover

SIZE = (40, 120)
# A fast typist's gap. The client is quiet for this long before each key.
QUIET_SECONDS = 0.05


class Client:
    def __init__(self, terminal: int) -> None:
        self.terminal = terminal

    def settle(self, seconds: float = QUIET_SECONDS) -> bytes:
        drawn = b""
        while select.select([self.terminal], [], [], seconds)[0]:
            drawn += os.read(self.terminal, 1 << 16)
        return drawn

    def press(self, key: bytes) -> None:
        """Waits for all that the key sets off."""
        os.write(self.terminal, key)
        self.settle(0.5)

    def expect(self, word: bytes) -> None:
        """Has all drawn anew until that word is there."""
        deadline = time.monotonic() + 60
        while os.write(self.terminal, b"\x0c") and word not in self.settle(0.5):
            assert time.monotonic() < deadline, f"the client never showed {word!r}"

    def times_us(self, keys: Sequence[bytes]) -> Iterator[float]:
        """From each key until its frame arrives. A frame is laid out whole, and then written at once."""
        for key in keys:
            self.settle()
            began = time.monotonic_ns()
            os.write(self.terminal, key)
            os.read(self.terminal, 1 << 16)
            yield (time.monotonic_ns() - began) / 1e3


@contextmanager
def opened(drover: Drover) -> Iterator[Client]:
    """With the keys in the newest session's editor."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, SIZE)
    command = ["setsid", "--ctty", drover.binary, "ui", drover.session, "--theme", "dark"]
    with subprocess.Popen(command, env=drover.env, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        try:
            client = Client(ours)
            client.settle(1)
            client.expect(b"done")
            yield client
        finally:
            process.terminate()
            os.close(ours)
