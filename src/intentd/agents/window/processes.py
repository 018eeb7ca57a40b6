"""What the system knows of a process: from /proc where there is one, else from ps."""

import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

_PROC = Path("/proc")
_HAS_PROC = (_PROC / "self" / "stat").exists()


def _ps(pid: int, column: str) -> str:
    import subprocess  # here, since every command loads this module

    command = ["ps", "-ww", "-o", f"{column}=", "-p", str(pid)]
    # The time is written in the caller's zone and language, and callers must agree on it.
    environment = {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}
    try:
        done = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, env=environment
        )
    except OSError:
        return ""
    return os.fsdecode(done.stdout).strip()


def _read(pid: int, name: str) -> str:
    try:
        return os.fsdecode((_PROC / str(pid) / name).read_bytes())
    except OSError:
        return ""


def _stat(pid: int) -> list[str]:
    """The fields from the state on. The name before them may hold anything."""
    return _read(pid, "stat").rpartition(")")[2].split()


def started(pid: int) -> str:
    """When the process began, in no particular unit. Empty if it is not running."""
    if not _HAS_PROC:
        return _ps(pid, "lstart")
    fields = _stat(pid)
    return fields[19] if fields and fields[0] != "Z" else ""


def arguments(pid: int) -> list[str]:
    if not _HAS_PROC:
        return _ps(pid, "args").split()
    return _read(pid, "cmdline").rstrip("\0").split("\0")


def ancestors() -> Iterator[int]:
    """The ancestors of this process, nearest first."""
    pid = os.getppid()
    while pid > 0:
        yield pid
        parent = "".join(_stat(pid)[1:2]) if _HAS_PROC else _ps(pid, "ppid")
        pid = int(parent or 0)


def start_detached(module: str, folder: str) -> None:
    """Run one of our modules in a process that outlives this one, and for which nobody waits."""
    import subprocess  # here, since every command loads this module

    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    threading.Thread(target=process.wait, daemon=True).start()


def program(pid: int, usual_name: str) -> str:
    """The file that would start this client again."""
    import shutil  # here, since every command loads this module

    try:
        running = (_PROC / str(pid) / "exe").readlink()
    except OSError:
        running = Path()
    # Otherwise it is an interpreter that runs the client.
    if usual_name in str(running) and running.name not in ("node", "bun") and running.is_file():
        return str(running)
    return shutil.which(usual_name) or usual_name
