"""A lock that child processes can hold on to, so that it outlasts a runner that is killed."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def holding(path: Path, check: Callable[[], None]) -> Iterator[int]:
    """Gives its descriptor. `check` is called while it waits, and may raise."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                check()
                time.sleep(0.02)
        yield descriptor
    finally:
        os.close(descriptor)
