"""What the system knows of a process.

psutil takes as long to import as a whole callback takes to run. So where there is a /proc, we read
that ourselves.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from psutil import Process

T = TypeVar("T")

_PROC = Path("/proc")
_HAS_PROC = (_PROC / "self" / "stat").exists()


def _ask(pid: int, question: "Callable[[Process], T]", otherwise: T) -> T:
    import psutil

    try:
        return question(psutil.Process(pid))
    except (psutil.Error, OSError, ValueError):  # it has ended, or is another user's
        return otherwise


def _read(pid: int, name: str) -> str:
    try:
        return os.fsdecode((_PROC / str(pid) / name).read_bytes())
    except OSError:
        return ""


def _stat(pid: int) -> list[str]:
    """The fields from the state on. The name before them may hold anything."""
    return _read(pid, "stat").rpartition(")")[2].split()


def started(pid: int) -> str:
    """A mark that tells this process from a later one with its pid. Empty if it is not running."""
    if not _HAS_PROC:
        # Not `create_time`: after the clock is set, it differs between one caller and the next.
        return _ask(pid, lambda it: str(hash(it)) if pid and it.status() != "zombie" else "", "")
    fields = _stat(pid)
    return fields[19] if fields and fields[0] != "Z" else ""


def arguments(pid: int) -> list[str]:
    if not _HAS_PROC:
        return _ask(pid, lambda it: it.cmdline(), list[str]())
    return _read(pid, "cmdline").rstrip("\0").split("\0")


def parent(pid: int) -> int:
    """0 if it has none."""
    if not _HAS_PROC:
        return _ask(pid, lambda it: it.ppid(), 0)
    return int("".join(_stat(pid)[1:2]) or 0)


def ancestors() -> Iterator[int]:
    """The ancestors of this process, nearest first."""
    pid = os.getppid()
    while pid > 0:
        yield pid
        pid = parent(pid)


def is_on_terminal(pid: int) -> bool:
    """Whether the process both reads from a terminal and writes to one."""
    if _HAS_PROC:
        names = [os.path.realpath(_PROC / str(pid) / "fd" / each) for each in "01"]
    else:  # psutil lists only regular files
        import subprocess

        listing = ["lsof", "-w", "-a", "-p", str(pid), "-d", "0,1", "-F", "n"]
        places = {"PATH": "/usr/sbin:/usr/bin"}
        said = subprocess.run(listing, capture_output=True, env=places).stdout
        names = [os.fsdecode(line[1:]) for line in said.splitlines() if line.startswith(b"n")]
    return len(names) == 2 and all(name.startswith(("/dev/pts/", "/dev/tty")) for name in names)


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
        link = _PROC / str(pid) / "exe"
        running = link.readlink() if _HAS_PROC else Path(_ask(pid, lambda it: it.exe(), ""))
    except OSError:
        running = Path()
    # Otherwise it is an interpreter that runs the client.
    if usual_name in str(running) and running.name not in ("node", "bun") and running.is_file():
        return str(running)
    return shutil.which(usual_name) or usual_name
