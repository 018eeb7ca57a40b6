"""Reading the store, each read from one snapshot."""

import threading
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from intentd.kernel.state import StoredState
from intentd.kernel.threads import Workers
from intentd.kernel.writer import Writer
from intentd.store.connection import Connection
from intentd.store.sqlite import SqliteConnection

T = TypeVar("T")

_SCAN_THREADS = 2


class Readers(Protocol):
    async def lookup(self, read: Callable[[StoredState], T]) -> T:
        """For reads that an index bounds. `read` runs on the event loop."""

    async def scan(self, read: Callable[[StoredState], T]) -> T:
        """For reads whose filters may pass over many rows. `read` may run in a thread."""

    def close(self) -> None: ...


class FileReaders:
    def __init__(self, path: Path, writer: Writer) -> None:
        self._path, self._writer = path, writer
        self._own = threading.local()
        self._opened: list[Connection] = []
        self._threads = Workers("intentd-read", _SCAN_THREADS)

    async def lookup(self, read: Callable[[StoredState], T]) -> T:
        # Either is quicker than the hop to a thread.
        return self._writer.look(read) if self._writer.is_idle else self._run(read)

    async def scan(self, read: Callable[[StoredState], T]) -> T:
        return await self._threads.run(partial(copy_context().run, self._run, read))

    def _run(self, read: Callable[[StoredState], T]) -> T:
        db: Connection | None = getattr(self._own, "db", None)
        if db is None:
            db = self._own.db = SqliteConnection(self._path)
            self._opened.append(db)
        with db.snapshot():
            return read(StoredState(db))

    def close(self) -> None:
        self._threads.close()
        for db in self._opened:
            db.close()
