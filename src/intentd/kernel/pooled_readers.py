"""Reading a database server from the event loop, each read from one snapshot."""

import asyncio
from collections.abc import Callable

from intentd.kernel.readers import T
from intentd.kernel.state import StoredState
from intentd.store.errors import StoreAway
from intentd.store.postgres.engine import PostgresConnection

ANSWER_SECONDS = 3
_SCAN_SECONDS = 30


class _Pool:
    def __init__(self, url: str, size: int, answer_seconds: int) -> None:
        self.connections = [PostgresConnection(url) for _ in range(size)]
        # The one used last comes first, so a quiet broker opens few.
        self._free: asyncio.LifoQueue[PostgresConnection] = asyncio.LifoQueue()
        self._failure: StoreAway | None = None
        for db in self.connections:
            db.limit_waits(answer_seconds)
            self._free.put_nowait(db)

    async def read(self, read: Callable[[StoredState], T]) -> T:
        def in_snapshot() -> T:
            with db.snapshot():
                return read(StoredState(db))

        earlier_failure = self._failure
        db = await self._free.get()
        try:
            # Those who queued behind a read that found the server away do not each try again.
            if self._failure and self._failure is not earlier_failure:
                raise StoreAway(str(self._failure))
            try:
                return await db.on_loop(in_snapshot)
            except StoreAway as failure:
                self._failure = failure
                raise
        finally:
            self._free.put_nowait(db)


class PooledReaders:
    """Scans have connections of their own, so that they cannot hold up lookups."""

    def __init__(self, url: str) -> None:
        self._lookups = _Pool(url, 4, ANSWER_SECONDS)
        self._scans = _Pool(url, 2, _SCAN_SECONDS)

    async def lookup(self, read: Callable[[StoredState], T]) -> T:
        return await self._lookups.read(read)

    async def scan(self, read: Callable[[StoredState], T]) -> T:
        return await self._scans.read(read)

    def close(self) -> None:
        for db in (*self._lookups.connections, *self._scans.connections):
            db.close()
