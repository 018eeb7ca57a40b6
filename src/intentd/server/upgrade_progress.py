"""Saying how far an upgrade of the store has come: in the log, and to commands that wait."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from intentd.home import Home, write_private
from intentd.store.schema import Report

_FIRST_SECONDS = 1
_REPEAT_SECONDS = 3

_log = logging.getLogger(__name__)
_log.setLevel(logging.INFO)


@contextmanager
def telling(home: Home) -> Iterator[Report]:
    """A thread speaks, since some steps are one long statement. A quick upgrade says nothing."""
    began, ended, state = time.monotonic(), threading.Event(), ""

    def report(step: str, done: int, total: int) -> None:
        nonlocal state
        state = f"{step}, {done:,} of {total:,} events" if total else step

    def keep_telling() -> None:
        pause = _FIRST_SECONDS
        while not ended.wait(pause):
            if state:
                line = f"Upgrading the store ({time.monotonic() - began:.0f} s): {state}."
                _log.info(line)
                with suppress(OSError):  # the upgrade itself says so if the disk is full
                    write_private(home.upgrade_note, line)
                pause = _REPEAT_SECONDS

    teller = threading.Thread(target=keep_telling, name="intentd-upgrade", daemon=True)
    teller.start()
    try:
        yield report
    finally:
        ended.set()
        teller.join()
        with suppress(OSError):
            home.upgrade_note.unlink()
