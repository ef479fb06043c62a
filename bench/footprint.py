"""What drover takes of memory, disk, a link and a compiler."""

import json
import os
import resource
import shlex
import subprocess
import time
from itertools import takewhile
from pathlib import Path

import processes
import subjects
from report import head, row

SOURCE = Path(__file__).resolve().parents[1]
ASKS = 10_000


def memory(binary: Path, scratch: Path) -> None:
    """Each case has a new host, and a client that follows the session."""
    head("peak MiB of the host", "of the keeper")
    cases = [
        ("one word", "word 1"),
        ("an answer of 80 MB", "prose 80000"),
        ("one chunk of 60 MB", "lump 60"),
        ("an agent that leaves 100 MB unread", "deaf 100"),
        (f"{ASKS:,} open asks", f"asks {ASKS}"),
    ]
    for number, (measure, prompt) in enumerate(cases):
        with subjects.drover(binary, scratch / str(number)) as drover:
            drover.start(prompt, *(["--detach"] if prompt.startswith("asks") else []))
            while prompt.startswith("asks") and len(drover.lines("ls")[0]["asks"]) < ASKS:
                time.sleep(0.2)
            if not prompt.startswith("asks"):
                settled_size(drover.home / "state")
            peaks = (processes.peak_mb(processes.under(drover.home, role)) for role in ["host", "keeper"])
            row(measure, *(peak * 1000 / 1024 for peak in peaks))


def settled_size(state: Path) -> int:
    """The mirror's size, once the host has had the time to pack it."""
    before = None
    while before != (now := [(it.stat().st_mtime_ns, it.stat().st_size) for it in state.glob("mirror.db*")]):
        before = now
        time.sleep(5)
    return sum(size for _, size in now)


def disk(binary: Path, scratch: Path) -> None:
    head("text, kB", "journal, times the text", "the host's disk, times the text")
    with subjects.drover(binary, scratch / "laptop") as drover:
        # After this the mirror's log is empty, as it is after each case.
        drover.start("prose 100")
        for measure, prompt in [("two words at a time", "trickle 200"), ("as fast as it can", "prose 20000")]:
            before = settled_size(drover.home / "state")
            drover.start(prompt)
            (result,) = (it for it in drover.lines("log", drover.session, "--tail", "2") if it["type"] == "result")
            text = len(result["result"].encode())
            growth = settled_size(drover.home / "state") - before
            row(f"an answer, streamed {measure}", text / 1000, drover.journal().stat().st_size / text, growth / text)


def scenario(pages: list[Path]) -> str:
    """For each page, a turn that thinks, runs a command on that page, and answers with some of its sentences."""
    turns = []
    for page in pages:
        text = page.read_text()
        steps = [("think", text[-300:]), ("run", f"head -n 20 {shlex.quote(str(page))}"), ("say", text[-1500:-300])]
        listed = ", ".join(f"{{ {kind} = {json.dumps(words, ensure_ascii=False)} }}" for kind, words in steps)
        turns.append(f'[[turn]]\nprompt = "Read {page.name}."\nsteps = [{listed}]\n')
    return "version = 1\n" + "".join(turns)


def link(binary: Path, scratch: Path) -> None:
    """Real agents on a mock model. All that the box sends while they stream is counted, replies and heartbeats too."""
    head("journal, kB", "on the link, kB", "share")
    pages = [SOURCE / f"docs/{name}.md" for name in ["lanes", "sessions", "machines", "trust", "workflows"]]
    (played := scratch / "scenario.toml").write_text(scenario(pages))
    for agent in ["claude", "codex", "gemini", "opencode"]:
        (home := scratch / agent / "box").mkdir(parents=True)
        command: list[str | Path] = [SOURCE / "target/debug/examples/mock", played, agent, home]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as mock:
            try:
                assert mock.stdout
                exports = "".join(takewhile(lambda line: not line.startswith("#"), mock.stdout))
                (home / ".profile").write_text(f"{exports}export PATH={SOURCE}/target/agents/node_modules/.bin:$PATH\n")
                with subjects.drover(binary, scratch / agent / "laptop", "box") as drover:
                    via = f"""env HOME={home} SHELL=/bin/sh sh -c '"$0" | tee "$HOME/carried"'"""
                    drover.run("machine", "add", "box", "--via", via)
                    greeting, drover.session = (home / "carried").stat().st_size, "s"
                    drover.run("run", agent, "--on", "box", "--name", "s", "--mode", "full", "--detach")
                    for page in pages:
                        drover.turn(f"Read {page.name}.")
                    journal, carried = drover.journal().stat().st_size, (home / "carried").stat().st_size - greeting
                    row(f"five turns of {agent}", journal / 1000, carried / 1000, carried / journal)
            finally:
                mock.terminate()


def build(scratch: Path) -> None:
    head("processor minutes")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = ["cargo", "build", "--quiet", "--release", "--locked", "--package", "drover", "--target-dir", scratch]
    subprocess.run(
        [str(word) for word in command], cwd=SOURCE, env=os.environ | {"DROVER_REQUIRE_PAGE": "1"}, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    row("a release build from clean", (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / 60)
