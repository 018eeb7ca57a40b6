"""Ending what a worker left running when its supervisor was killed. Only Linux can find them."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from intentd.agent_shell import WORKER_VARIABLE
from intentd.home import Home

# Longer than a supervisor's own grace, so that one that is still at work can finish.
_GRACE_SECONDS = 3
_GIVE_UP_SECONDS = 10


def end(home: Home, worker_id: str | None = None) -> None:
    """Those of one worker, or of all this home's workers. They are known by their variables."""
    began, asked = time.monotonic(), set[int]()
    while (found := _find(home, worker_id)) and time.monotonic() - began < _GIVE_UP_SECONDS:
        is_late = time.monotonic() - began > _GRACE_SECONDS
        for pid in found if is_late else found - asked:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL if is_late else signal.SIGTERM)
        asked |= found
        time.sleep(0.05)


def _find(home: Home, worker_id: str | None) -> set[int]:
    of_home = os.fsencode(f"\0INTENTD_HOME={home.path}\0")
    of_worker = f"\0{WORKER_VARIABLE}={worker_id or ''}".encode() + b"\0" * bool(worker_id)
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            variables = b"\0" + (process / "environ").read_bytes()
            if of_home in variables and of_worker in variables:
                found.add(int(process.name))
    return found - {os.getpid()}
