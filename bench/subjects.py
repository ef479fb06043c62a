"""The ways to reach the agent: a bare pipe, sandbox-agent, acpx and drover."""

import http.client
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Protocol

from reading import Reading

AGENT = Path(__file__).with_name("agent.py").resolve()
OPENING: list[tuple[str, object]] = [
    ("initialize", {"protocolVersion": 1, "clientCapabilities": {}}),
    ("session/new", {"cwd": "/", "mcpServers": []}),
]
ids = itertools.count(1)


class Subject(Protocol):
    def start(self, prompt: str) -> Reading:
        """The first turn of a new session."""

    def turn(self, prompt: str) -> Reading:
        """Another turn of the newest session."""


def request(method: str, params: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}).encode() + b"\n"


def prompt_request(text: str) -> bytes:
    return request("session/prompt", {"sessionId": "s", "prompt": [{"type": "text", "text": text}]})


def converse(command: list[str], env: dict[str, str] | None = None) -> tuple[IO[bytes], IO[bytes]]:
    """The program ends when its input is closed."""
    process = subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    assert process.stdin and process.stdout
    return process.stdin, process.stdout


def scratch_env(home: Path) -> dict[str, str]:
    home.mkdir(parents=True, exist_ok=True)
    return {"HOME": str(home), "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}


class Pipe:
    def start(self, prompt: str) -> Reading:
        reading = Reading()
        self.input, self.output = converse([str(AGENT)], scratch_env(Path("pipe").resolve()))
        for method, params in OPENING:
            self.input.write(request(method, params))
            self.output.read(1 << 16)
        return Reading(reading.began, self.turn(prompt).pieces)

    def turn(self, prompt: str) -> Reading:
        line, reading = prompt_request(prompt), Reading()
        self.input.write(line)
        return reading.read(self.output.read, b"stopReason")


class Peer:
    def __init__(self, port: int, pid: int) -> None:
        self.port, self.pid = port, pid
        self.posts = http.client.HTTPConnection("127.0.0.1", port)

    def post(self, body: bytes, query: str = "") -> None:
        self.posts.request("POST", self.path + query, body, {"Content-Type": "application/json"})

    def start(self, prompt: str) -> Reading:
        reading, self.path = Reading(), f"/v1/acp/s{next(ids)}"
        for method, params in OPENING:
            self.post(request(method, params), "?agent=pi")
            self.posts.getresponse().read()
        # Over HTTP/1.0 the stream is not cut into chunks.
        self.events = socket.create_connection(("127.0.0.1", self.port), timeout=10)
        self.events.sendall(f"GET {self.path} HTTP/1.0\r\nAccept: text/event-stream\r\n\r\n".encode())
        self.events.recv(1 << 16)
        return Reading(reading.began, self.turn(prompt).pieces)

    def turn(self, prompt: str) -> Reading:
        body, reading = prompt_request(prompt), Reading()
        self.post(body)
        # It drops events under load, and may drop the last.
        with suppress(TimeoutError):
            reading.read(self.events.recv, b"stopReason")
        self.posts.getresponse().read()
        return reading


@contextmanager
def peer(binary: Path, home: Path) -> Iterator[Peer]:
    agent = home / ".local/share/sandbox-agent/bin/agent_processes/pi-acp"
    agent.parent.mkdir(parents=True)
    agent.symlink_to(AGENT)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(binary), "server", "--no-token", "--no-telemetry", "--host", "127.0.0.1", "--port", str(port)]
    env = scratch_env(home) | {"RUST_LOG": "error"}
    server = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, start_new_session=True)
    try:
        while server.poll() is None:
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.02)
        yield Peer(port, server.pid)
    finally:
        if server.poll() is None and os.getpgid(server.pid) == server.pid != os.getpgrp():
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


class Acpx:
    """It needs a newer Node than Debian's, which scripts/bench installs."""

    def __init__(self, script: Path, home: Path) -> None:
        self.home, self.env = home, scratch_env(home)
        node = Path(__file__).resolve().parents[1] / "target/node-24/bin/node"
        self.command = [str(node), str(script), "--agent", f"{sys.executable} {AGENT}", "--format", "json"]

    def run(self, reading: Reading, *args: str) -> Reading:
        pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*self.command, *args], env=self.env, cwd=self.home, bufsize=0, **pipes) as process:
            assert process.stdout
            return reading.read(process.stdout.read)

    def start(self, prompt: str) -> Reading:
        self.run(Reading(), "sessions", "close")
        return self.run(self.run(Reading(), "sessions", "new"), "prompt", prompt)

    def turn(self, prompt: str) -> Reading:
        return self.run(Reading(), "prompt", prompt)


@contextmanager
def acpx(script: Path, home: Path) -> Iterator[Acpx]:
    subject = Acpx(script, home)
    try:
        yield subject
    finally:
        subject.run(Reading(), "sessions", "close")


class Drover:
    def __init__(self, binary: Path, home: Path, machine: str) -> None:
        self.binary, self.home, self.machine, self.session = str(binary), home, machine, ""
        self.env = scratch_env(home) | {"DROVER_HOME": str(home / "state")}
        self.errors = home / "stderr"

    def run(self, *args: str) -> Reading:
        reading, command = Reading(), [self.binary, *args, "--json"]
        pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "bufsize": 0}
        with (
            self.errors.open("wb") as errors,
            subprocess.Popen(command, env=self.env, stderr=errors, **pipes) as process,
        ):
            assert process.stdout
            reading.read(process.stdout.read)
        if process.returncode != 0:
            last_words = b"".join(piece for _, piece in reading.pieces[-2:])[-600:] + self.errors.read_bytes()
            sys.exit(f"drover {' '.join(args)} failed: {last_words!r}")
        return reading

    def lines(self, *args: str) -> list[Any]:
        return [json.loads(line) for line in b"".join(piece for _, piece in self.run(*args).pieces).splitlines()]

    def journal(self) -> Path:
        """That of the newest session, wherever below the benchmark's folder its machine keeps it."""
        session_id = next(it["id"] for it in self.lines("ls") if it["name"] == self.session)
        return next(self.home.parent.rglob(f"sessions/{session_id}/journal.ndjson"))

    def ms(self, *args: str) -> float:
        began = self.run(*args).began
        return (time.monotonic_ns() - began) / 1e6

    def start(self, prompt: str, *more: str) -> Reading:
        self.session = f"s{next(ids)}"
        return self.run("run", "bench", prompt, "--on", self.machine, "--name", self.session, *more)

    def turn(self, prompt: str) -> Reading:
        return self.run("send", self.session, prompt)

    def api_turns(self, prompt: str, count: int) -> Iterator[Reading]:
        commands, lines = converse([self.binary, "api"], self.env)
        with commands:
            log = {"id": "log", "command": "log", "session": self.session, "tail": 1, "follow": True}
            commands.write(json.dumps(log).encode() + b"\n")
            Reading().read(lines.read, b'"seq"')
            for _ in range(count):
                send = {"id": f"{next(ids):026}", "command": "send", "session": self.session, "text": prompt}
                line, reading = json.dumps(send).encode() + b"\n", Reading()
                commands.write(line)
                yield reading.read(lines.read, b'"state":"idle"')
                time.sleep(0.01)


@contextmanager
def drover(binary: Path, home: Path, machine: str = "local") -> Iterator[Drover]:
    subject = Drover(binary, home, machine)
    try:
        subject.run("agent", "add", "bench", "--acp", f"{sys.executable} {AGENT}")
        yield subject
    finally:
        subject.run("shutdown", "--all")
