"""What /proc says of drover's processes."""

from contextlib import suppress
from pathlib import Path


def under(home: Path, role: str) -> list[int]:
    """Those with their home in that folder. The role is `host`, `sidecar` or `keeper`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            program, *args = (process / "cmdline").read_text(errors="replace").split("\0")
            own = "keeper" if "keeper" in args else "host" if "host" in args else "sidecar"
            is_ours = f"HOME={home}".encode() in (process / "environ").read_bytes()
            if is_ours and Path(program).name.startswith("drover") and own == role and "fake-agent" not in args:
                found.append(int(process.name))
    assert found, f"no {role} runs under {home}"
    return found


def running(home: Path, word: str) -> list[int]:
    """Those with that home, and that word among their arguments."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_ours = f"HOME={home}\0".encode() in (process / "environ").read_bytes()
            if is_ours and word.encode() in (process / "cmdline").read_bytes().split(b"\0"):
                found.append(int(process.name))
    assert found, f"no {word} runs under {home}"
    return found


def total(pids: list[int], file: str, *fields: str) -> int:
    paths = (path for pid in pids for path in Path(f"/proc/{pid}").glob(file))
    lines = (line.split() for path in paths for line in path.read_text().splitlines())
    return sum(int(words[1]) for words in lines if words[0].removesuffix(":") in fields)


def peak_mb(pids: list[int]) -> float:
    return total(pids, "status", "VmHWM") / 1000


def joint_peak_mb(pids: list[int]) -> float:
    """The sum of their peaks, with a page that they share counted once."""
    return peak_mb(pids) - (total(pids, "smaps_rollup", "Rss") - total(pids, "smaps_rollup", "Pss")) / 1000


def private_mb(pids: list[int]) -> float:
    return total(pids, "smaps_rollup", "Private_Clean", "Private_Dirty") / 1000


def wake_ups(pids: list[int]) -> int:
    return total(pids, "task/*/status", "voluntary_ctxt_switches")
