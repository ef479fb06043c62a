"""A real sshd with a scratch home. Run as a program, this is the ProxyCommand that makes its link slow."""

import getpass
import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path


def ssh_config(folder: Path, round_trip_ms: int = 0) -> str:
    """A config in which the box is called `box`. Its sshd lives as long as a connection."""
    (folder / "home").mkdir(parents=True, exist_ok=True)
    with suppress(PermissionError):
        Path("/run/sshd").mkdir(exist_ok=True)
    key, config = folder / "key", folder / f"ssh_config_{round_trip_ms}"
    if not key.exists():
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (folder / "known_hosts").write_text("box " + (folder / "key.pub").read_text())
    # A host that moves here must not enter itself in this machine's real crontab, or its systemd.
    (tools := folder / "tools").mkdir(exist_ok=True)
    for program in ["crontab", "systemctl", "loginctl"]:
        with suppress(FileExistsError):
            (tools / program).symlink_to("/bin/false")
    (folder / "home/.profile").write_text(f"export PATH={tools}:$PATH\n")
    (folder / "sshd_config").write_text(
        f"HostKey {key}\nAuthorizedKeysFile {key}.pub\nSetEnv HOME={folder}/home PATH={tools}:/usr/bin:/bin\n"
        "StrictModes no\nUsePAM no\nPermitUserRC no\nKexAlgorithms curve25519-sha256\n"
    )
    delay = f"{sys.executable} {Path(__file__).resolve()} {round_trip_ms} " if round_trip_ms else ""
    config.write_text(
        f"Host box\n User {getpass.getuser()}\n IdentityFile {key}\n IdentitiesOnly yes\n"
        f" UserKnownHostsFile {folder}/known_hosts\n ProxyCommand {delay}/usr/sbin/sshd -i -f {folder}/sshd_config\n"
    )
    return str(config)


def carry(source: int, sink: int, seconds: float) -> None:
    in_flight: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def take() -> None:
        while data := os.read(source, 1 << 18):
            in_flight.put((time.monotonic() + seconds, data))
        in_flight.put((0, b""))

    threading.Thread(target=take, daemon=True).start()
    with suppress(BrokenPipeError), open(sink, "wb", closefd=False) as out:
        for due, data in iter(in_flight.get, (0, b"")):
            time.sleep(max(0, due - time.monotonic()))
            out.write(data)
            out.flush()
    os._exit(0)


if __name__ == "__main__":
    sshd = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert sshd.stdin and sshd.stdout
    one_way = int(sys.argv[1]) / 2000
    threading.Thread(target=carry, args=(0, sshd.stdin.fileno(), one_way)).start()
    carry(sshd.stdout.fileno(), 1, one_way)
