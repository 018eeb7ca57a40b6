"""Ending processes that have left the process tree, and are known by their variables."""

import os
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import psutil

_GIVE_UP_SECONDS = 7

IsMarked = Callable[[Mapping[str, str]], bool]


def end(is_marked: IsMarked, grace_seconds: float) -> None:
    """Send each SIGTERM, and SIGKILL after the grace. Returns when they are gone."""
    kill_at, asked = time.monotonic() + grace_seconds, set[int]()
    while (found := _find(is_marked)) and time.monotonic() < kill_at + _GIVE_UP_SECONDS:
        is_late = time.monotonic() > kill_at
        for pid in found if is_late else found - asked:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL if is_late else signal.SIGTERM)
        asked |= found
        time.sleep(0.05)


def _find(is_marked: IsMarked) -> set[int]:
    found = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if is_marked(psutil.Process(pid).environ()):
                found.add(pid)
    return found - {os.getpid()}
