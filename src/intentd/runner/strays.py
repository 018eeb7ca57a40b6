"""Ending what a worker left running when its supervisor was killed."""

import os
import signal
import time
from contextlib import suppress

import psutil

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
    found = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            variables = psutil.Process(pid).environ()
            worker = variables.get(WORKER_VARIABLE)
            is_ours = worker is not None and variables.get("INTENTD_HOME") == str(home.path)
            if is_ours and worker_id in (None, worker):
                found.add(pid)
    return found - {os.getpid()}
