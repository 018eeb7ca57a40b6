"""Waiting for a broker to start, which takes minutes if it has a large store to upgrade."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from intentd.home import Home, read_token

if TYPE_CHECKING:
    import filelock

_LOCK_POLL_SECONDS = 0.2


class Patience:
    """Its time starts anew whenever an upgrade reports progress, which it passes on."""

    def __init__(self, home: Home, seconds: float) -> None:
        self._note, self._seconds = home.upgrade_note, seconds
        self._deadline = time.monotonic() + seconds
        self._line = read_token(self._note)  # which a broker that was killed may have left

    def has_run_out(self) -> bool:
        if (line := read_token(self._note)) and line != self._line:
            self._line, self._deadline = line, time.monotonic() + self._seconds
            with suppress(OSError):
                print(f"intentd: {line}", file=sys.stderr, flush=True)
        return time.monotonic() > self._deadline

    def acquire(self, path: Path) -> "filelock.BaseFileLock":
        """Give the lock on that file, held; or raise `filelock.Timeout`."""
        import filelock  # slow to import, and the broker is usually running

        lock = filelock.FileLock(path)
        while True:
            try:
                lock.acquire(timeout=_LOCK_POLL_SECONDS)
                return lock
            except filelock.Timeout:
                if self.has_run_out():
                    raise

    @contextmanager
    def holding(self, path: Path) -> Iterator[None]:
        lock = self.acquire(path)
        try:
            yield
        finally:
            lock.release()
