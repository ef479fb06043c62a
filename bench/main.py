"""Prints the tables of docs/performance.md. Usage: main.py DROVER SANDBOX_AGENT ACPX [PART]..."""

import itertools
import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import box
import footprint
import large
import processes
import pty_client
import subjects
from report import head, row
from subjects import Drover, Subject

DROVER, PEER, ACPX = (Path(path).resolve() for path in sys.argv[1:4])
FLOOD, PACED, ROUND_TRIP_MS = 200_000, 1000, 150


def flood(subject: Subject, count: int) -> tuple[float, float]:
    """The percentage that arrived, and the chunks each second."""
    reading = subject.turn(f"flood {count}")
    chunks = reading.chunks()
    if isinstance(subject, Drover) and [number for _, number in chunks] != list(range(count)):
        sys.exit(f"drover lost or reordered text: {len(chunks)} of {count} chunks arrived")
    return 100 * len(chunks) / count, len(chunks) / (chunks[-1][0] - reading.began) * 1e9


def share_of_rate_at_tenfold(subject: Subject) -> float:
    """One flood follows the other, since the machine's speed drifts."""
    subject.start("word 1")
    _, rate = flood(subject, FLOOD)
    return flood(subject, FLOOD * 10)[1] / rate


def add_box(drover: Drover, folder: Path, round_trip_ms: int = 0) -> float:
    return drover.ms("machine", "add", "box", "box", "--ssh-config", box.ssh_config(folder, round_trip_ms))


def add_box_for_upload_mb(drover: Drover, folder: Path) -> float:
    """It counts all that a first contact sends."""
    (folder / "counted").mkdir(parents=True)
    via = f"""env HOME={folder}/counted sh -c 'tee "$HOME/sent" | "$0"'"""
    drover.run("machine", "add", "counted", "--via", via)
    drover.run("machine", "rm", "counted")
    add_box(drover, folder)
    return (folder / "counted/sent").stat().st_size / 1e6


def uploaded(folder: Path) -> Path:
    return next(folder.glob("home/.drover/bin/*/drover-sidecar"))


def medians(everyone: list[Subject], count: int, measure: Callable[[Subject], Sequence[float]]) -> list[list[float]]:
    """A row for each figure that `measure` gives. The subjects take turns, so that a slow moment hits all alike."""
    # What a flood has written would slow every sync.
    os.sync()
    rounds = [[measure(subject) for subject in everyone] for _ in range(count)]
    by_subject = [map(median, zip(*results, strict=True)) for results in zip(*rounds, strict=True)]
    return [list(figures) for figures in zip(*by_subject, strict=True)]


def sync_ms(path: Path) -> float:
    with path.open("ab", buffering=0) as file:
        file.write(b"x" * 500)
        began = time.monotonic()
        os.fdatasync(file.fileno())
        return (time.monotonic() - began) * 1000


def side_by_side(scratch: Path) -> None:
    with (
        subjects.peer(PEER, scratch / "peer") as peer,
        subjects.drover(DROVER, scratch / "here") as local,
        subjects.drover(DROVER, scratch / "laptop", "box") as remote,
    ):
        upload_mb = add_box_for_upload_mb(remote, scratch / "box")
        everyone: list[Subject] = [subjects.Pipe(), peer, local, remote]
        head("bare pipe", "sandbox-agent", "drover", "drover over sshd")
        for subject in everyone:
            subject.start("word 1")
        shares, rates = medians(everyone, 5, lambda it: flood(it, FLOOD))
        row(f"flood of {FLOOD:,} chunks: % that arrives", *shares)
        row("chunks each second", *rates)
        homes = [local.home, scratch / "box"]
        for role in ["sidecar", "keeper"]:
            row(f"peak MB of the {role}", "", "", *(processes.peak_mb(processes.under(it, role)) for it in homes))
        on_the_box = [pid for role in ["sidecar", "keeper"] for pid in processes.under(scratch / "box", role)]
        row("both, with shared pages counted once", "", "", "", processes.joint_peak_mb(on_the_box))
        hosts = [[peer.pid], processes.under(local.home, "host"), processes.under(remote.home, "host")]
        row("peak MB of the server or host", "", *map(processes.peak_mb, hosts))
        (new,) = medians(everyone, 15, lambda it: [it.start("word 1").first_token_ms()])
        row("first token, new session, ms", *new)
        (running,) = medians(everyone, 15, lambda it: [it.turn("word 1").first_token_ms()])
        row("first token, running session, ms", *running)
        by_api = (median(turn.first_token_ms() for turn in it.api_turns("word 1", 15)) for it in [local, remote])
        row("the same through `drover api`", "", "", *by_api)
        row("one sync of a journal, ms", "", "", median(sync_ms(scratch / "synced") for _ in range(15)), "")
        typical, tails = medians(everyone, 3, lambda it: it.turn(f"pace {PACED}").delay_us(0.5, 0.99))
        row("delay of a chunk, median, µs", *typical)
        row("delay of a chunk, 99th percentile, µs", *tails)
        for kind, messages in [("talk", "64 KB"), ("flood", "13 MB")]:
            delays = (delay_beside(kind, it) for it in [local, remote])
            row(f"the same beside a flood of {messages} messages", "", "", *delays)
        (kept,) = medians([local, remote], 5, lambda it: [share_of_rate_at_tenfold(it)])
        row("share of its rate, at ten times the size", "", "", *kept)
        row("MB of the upload", "", PEER.stat().st_size / 1e6, "", upload_mb)
        row("MB put on the box", "", PEER.stat().st_size / 1e6, "", uploaded(scratch / "box").stat().st_size / 1e6)


def against_acpx(scratch: Path) -> None:
    with subjects.acpx(ACPX, scratch / "acpx") as acpx, subjects.drover(DROVER, scratch / "here") as drover:
        everyone: list[Subject] = [acpx, drover]
        head("acpx", "drover")
        row("first token, new session, ms", *medians(everyone, 7, lambda it: [it.start("word 1").first_token_ms()])[0])
        (running,) = medians(everyone, 15, lambda it: [it.turn("word 1").first_token_ms()])
        row("first token, running session, ms", *running)
        drover.run("shutdown", "--all")
        for subject in everyone:
            subject.start("word 1")
            flood(subject, FLOOD // 10)
        own = [pid for role in ["host", "sidecar", "keeper"] for pid in processes.under(drover.home, role)]
        peaks = [processes.peak_mb(processes.running(acpx.home, "__queue-owner")), processes.joint_peak_mb(own)]
        row(f"peak MB of all that stays running, after {FLOOD // 10:,} chunks", *peaks)


def delay_beside(flood_kind: str, drover: Drover) -> float:
    os.sync()
    drover.start("word 1")
    quiet, is_done = drover.session, threading.Event()
    drover.start("word 1")

    def keep_flooding() -> None:
        while not is_done.is_set():
            command = [drover.binary, "send", drover.session, f"{flood_kind} {FLOOD}", "--json"]
            subprocess.run(command, env=drover.env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)

    flooder = threading.Thread(target=keep_flooding)
    flooder.start()
    try:
        return drover.run("send", quiet, f"pace {PACED}").delay_us(0.99)[0]
    finally:
        is_done.set()
        flooder.join()


def many_sessions(scratch: Path) -> None:
    with subjects.drover(DROVER, scratch / "laptop") as drover:
        head("drover")
        machines = [f"m{number}" for number in range(20)]

        def start(count: int) -> None:
            for machine in machines:
                for number in range(count):
                    drover.run("run", "fake", "hi", "--on", machine, "--name", f"{machine}-{count}-{number}")
                    if count > 5:
                        drover.run("stop", f"{machine}-{count}-{number}")

        drover.start("word 1")
        row("`ls` with one session, ms", median(drover.ms("ls") for _ in range(15)))
        drover.run("rm", drover.session)
        for machine in machines:
            (home := scratch / "boxes" / machine).mkdir(parents=True)
            drover.run("machine", "add", machine, "--via", f"env HOME={home} DROVER_MACHINE_ID={machine}")
        start(5)
        roles = {"host": drover.home, "sidecar": scratch / "boxes", "keeper": scratch / "boxes"}
        pids = {role: processes.under(home, role) for role, home in roles.items()}
        # Threads that are out of work end after 10 s, and take their counts with them.
        time.sleep(12)
        before = {role: processes.wake_ups(pids[role]) for role in roles}
        time.sleep(12)
        for role, those in pids.items():
            each_minute = (processes.wake_ups(those) - before[role]) * 5 / len(those)
            row(f"100 idle sessions: wake-ups a minute of one {role}", each_minute)
            row("its private MB", processes.private_mb(those) / len(those))
        start(45)
        row("`ls` with 1,000 sessions on 20 links, ms", median(drover.ms("ls") for _ in range(15)))
        row("peak MB of the host", processes.peak_mb(pids["host"]))
        drover.run("shutdown")
        row("a new host has all 20 links up, ms", sum(drover.ms("machine", "connect", it) for it in machines))


def over_a_link(scratch: Path, round_trip_ms: int) -> Iterator[tuple[str, float]]:
    def ssh_ms(command: str, stdin: Path = Path(os.devnull)) -> float:
        config, began = box.ssh_config(scratch / "box", round_trip_ms), time.monotonic()
        with stdin.open("rb") as source:
            subprocess.run(["ssh", "-F", config, "box", command], stdin=source, stdout=subprocess.DEVNULL, check=True)
        return (time.monotonic() - began) * 1000

    handshake_ms = median(ssh_ms("true") for _ in range(3))
    yield "plain ssh: `true`", handshake_ms
    with subjects.drover(DROVER, scratch / "laptop", "box") as drover:
        yield "first contact, with the upload", add_box(drover, scratch / "box", round_trip_ms)
        yield "plain ssh: the sidecar, uncompressed", ssh_ms("cat >/dev/null", uploaded(scratch / "box"))
        yield "first token, new session", median(drover.start("word 1").first_token_ms() for _ in range(5))
        yield "first token, running session", median(drover.turn("word 1").first_token_ms() for _ in range(5))
        for _ in range(45):
            drover.start("word 1", "--detach")

        def reconnect_ms() -> float:
            drover.run("shutdown")
            return drover.ms("machine", "connect", "box")

        yield "reconnect with 50 sessions", median(reconnect_ms() for _ in range(3))
    with subjects.drover(DROVER, scratch / "away") as drover:
        add_box(drover, scratch / "hub", round_trip_ms)
        drover.run("host", "move", "box", "--yes")
        drover.run("ls")
        yield "`ls` through a host on a box", median(drover.ms("ls") for _ in range(7))
        drover.run("host", "move", "local", "--yes")
    for events, tail in [(100, ["--tail", "20"]), (1_000_000, ["--tail", "20"]), (100_000, [])]:
        folder = scratch / str(events)
        with subjects.drover(DROVER, folder / "near", "box") as near:
            add_box(near, folder / "box")
            # Each call is two events.
            near.start(f"calls {events // 2}", "--detach")
            near.run("wait", near.session)
        with subjects.drover(DROVER, folder / "far", "box") as far:
            add_box(far, folder / "box", round_trip_ms)
            yield f"{'tail' if tail else 'catch-up'} of {events:,} events", far.ms("log", near.session, *tail)
    journal = next(scratch.glob("100000/box/home/.drover/*/sessions/*/journal.ndjson"))
    copy_ms = ssh_ms(f"cat {shlex.quote(str(journal))}")
    yield f"plain ssh: the same {journal.stat().st_size / 1e6:.0f} MB, less `true`", copy_ms - handshake_ms


def slow_link(scratch: Path) -> None:
    """The quick link shows what the work costs, and the difference what the round trips add."""
    head("ms at 1 ms", f"ms at {ROUND_TRIP_MS} ms", "round trips")
    quick, slow = (dict(over_a_link(scratch / str(ms), ms)) for ms in [1, ROUND_TRIP_MS])
    for measure, ms in quick.items():
        row(measure, ms, slow[measure], f"{abs(slow[measure] - ms) / (ROUND_TRIP_MS - 1):.1f}")


def key_costs(scratch: Path) -> None:
    """The three clients take turns, so that a slow moment hits all alike."""
    page_up, page_down, escape = b"\x1b[5~", b"\x1b[6~", b"\x1b"
    # What is measured, the keys that lead there, and the keys that are timed.
    measures = [
        ("a letter in the editor", [], [b"a", b"\x7f"]),
        ("a page of the transcript", [], [page_up] * 5 + [page_down] * 5),
        ("a step in the list", [escape], [b"j", b"k"]),
        ("a letter in the filter", [b"/"], [b"s", b"\x7f"]),
    ]
    with ExitStack() as stack:
        short, many, long = (stack.enter_context(subjects.drover(DROVER, scratch / name)) for name in "abc")
        for _ in range(999):
            many.start("calls 10")
            many.run("stop", many.session)
        # Each call is two events.
        for drover, calls in [(short, 10), (many, 10), (long, 50_000)]:
            drover.start(f"calls {calls}")
        os.sync()
        clients = [stack.enter_context(pty_client.opened(drover)) for drover in [short, many, long]]
        clients[1].expect(b"1000")
        # A search for the first prompt has all events loaded.
        for key in [b"\x06", b"calls 50000", b"\r"]:
            clients[2].press(key)
        clients[2].expect(b"scrolled")
        for key in [escape, escape]:
            clients[2].press(key)
        head("one short session, µs", "1,000 sessions, µs", "100,000 events, µs", "the worse ratio")
        for measure, leading, keys in measures:
            for each, key in itertools.product(clients, leading):
                each.press(key)
            rounds = [[list(each.times_us(keys)) for each in clients] for _ in range(100 // len(keys))]
            costs = [median(itertools.chain(*times)) for times in zip(*rounds, strict=True)]
            row(measure, *costs, f"{max(costs[1:]) / costs[0]:.2f}")


def page_key_costs(scratch: Path) -> None:
    with subjects.drover(DROVER, scratch / "a") as drover:
        for calls in [10, 50_000]:
            drover.start(f"calls {calls}")
        listed = subprocess.check_output([drover.binary, "ls", "--json"], env=drover.env).splitlines()
        ids = sorted(json.loads(line)["id"] for line in listed)
        with subprocess.Popen([drover.binary, "web"], env=drover.env, stdout=subprocess.PIPE, text=True) as web:
            try:
                assert web.stdout
                url = web.stdout.readline().strip()
                script = Path(__file__).with_name("page_keys.mjs")
                measured = subprocess.check_output(["node", script, *(f"{url}#/sessions/{it}" for it in ids)])
            finally:
                web.terminate()
    head("a short session, µs", "100,000 events, µs", "ratio")
    for measure, short, long in map(json.loads, measured.splitlines()):
        row(measure, short, long, f"{long / short:.2f}")


PARTS: dict[str, Callable[[Path], None]] = {
    "peer": side_by_side,
    "acpx": against_acpx,
    "many": many_sessions,
    "slow": slow_link,
    "keys": key_costs,
    "page": page_key_costs,
    "large": partial(large.measure, DROVER),
    "memory": partial(footprint.memory, DROVER),
    "disk": partial(footprint.disk, DROVER),
    "link": partial(footprint.link, DROVER),
    "build": footprint.build,
}
if unknown := set(sys.argv[4:]) - set(PARTS):
    sys.exit(f"there is no part called {unknown.pop()}; name any of {', '.join(PARTS)}")
for part in sys.argv[4:] or PARTS:
    # Not /tmp, which may be in memory: a journal's sync is part of the cost.
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/var/tmp") as name:
        os.chdir(name)
        PARTS[part](Path(name))
