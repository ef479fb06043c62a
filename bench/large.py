"""A repository of many files, and a transcript of many events."""

import subprocess
from pathlib import Path
from statistics import median

import subjects
from report import head, row

FILES, FILES_IN_A_FOLDER, EVENTS = 30_000, 10, 1_000_000


def make_repository(folder: Path) -> None:
    for number in range(FILES):
        file = folder / f"{number // 1000}/{number // FILES_IN_A_FOLDER}/{number}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{number}\n")
    git = ["git", "-C", str(folder), "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    for args in [["init", "-q"], ["add", "."], ["commit", "-qm", "Files"]]:
        subprocess.run([*git, *args], env=subjects.scratch_env(folder.parent / "git"), check=True)


def measure(binary: Path, scratch: Path) -> None:
    make_repository(repository := scratch / "repository")
    (plain := scratch / "plain").mkdir()
    with subjects.drover(binary, scratch / "laptop") as drover:

        def first_tokens(folder: Path) -> list[float]:
            def after_an_edit(number: int) -> float:
                (folder / "edited").write_text(str(number))
                return drover.turn("word 1").first_token_ms()

            new = median(drover.start("word 1", "--dir", str(folder)).first_token_ms() for _ in range(3))
            running = median(drover.turn("word 1").first_token_ms() for _ in range(15))
            whole = median(drover.ms("send", drover.session, "word 1") for _ in range(7))
            return [running, median(after_an_edit(number) for number in range(7)), new, whole]

        head("outside git", f"{FILES:,} files")
        measures = [
            "first token, running session, ms",
            "the same after you have edited a file",
            "first token, new session, ms",
            "a whole turn, ms",
        ]
        for name, outside, inside in zip(measures, first_tokens(plain), first_tokens(repository), strict=True):
            row(name, outside, inside)

    with subjects.drover(binary, scratch / "long") as drover:
        head("ms")
        # Each call is two events.
        drover.start(f"needle calls {EVENTS // 2}", "--detach")
        drover.run("wait", drover.session)
        drover.run("log", drover.session, "--tail", "1")
        row(f"the first `search` in {EVENTS:,} events, which indexes them", drover.ms("search", "needle"))
        row("a later `search`", median(drover.ms("search", "needle") for _ in range(15)))
        row("`ls` with one session", median(drover.ms("ls") for _ in range(15)))
