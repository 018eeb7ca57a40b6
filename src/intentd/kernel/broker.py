"""The broker's parts, put together. Each subject's module takes a `Broker` and does the work."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from intentd.kernel import timer_table
from intentd.kernel.clock import Clock
from intentd.kernel.feed import Feed
from intentd.kernel.holders import Holders
from intentd.kernel.presence import Attendance
from intentd.kernel.rate_limit import RateLimit
from intentd.kernel.readers import FileReaders, Readers
from intentd.kernel.timekeeper import Timekeeper
from intentd.kernel.transaction import Transaction
from intentd.kernel.waiters import Waiters
from intentd.kernel.writer import Writer
from intentd.protocol.intents import Intent
from intentd.settings import Settings
from intentd.store import last_seen, log, schema
from intentd.store.connection import Connection, Location
from intentd.store.errors import StoreError
from intentd.subjects.overview.windows import LeftWork
from intentd.subjects.participants import rules_participants

if TYPE_CHECKING:
    from intentd.kernel.cluster import Cluster

_FROZEN_WRITER_SECONDS = 5

# An intent that is fit for the log, and the credentials that were masked in it.
Screened = tuple[Intent, tuple[str, ...]]


class Broker:
    def __init__(self, location: Location, settings: Settings, clock: Clock) -> None:
        db = schema.open_for_writing(location)
        try:
            schema.require_views(db)
            self.attendance = Attendance(clock, last_seen.load(db))
            feed = Feed(log.head(db).event_id, is_shared=db.is_shared)
        except StoreError:
            db.close()
            raise
        self.settings = settings
        self.clock = clock
        # Whether other brokers write to the same store.
        self.is_shared = db.is_shared
        self.stop_requested = asyncio.Event()
        self.waiters = Waiters()
        self.writer = Writer(db, clock, settings, feed)
        self.readers: Readers
        self.cluster: Cluster | None = None
        if isinstance(location, Path):
            self.readers = FileReaders(location, self.writer)
        else:
            self._share(location, db, feed)
        self.holders = Holders(self.readers, is_shared=self.is_shared)
        self.left_work = LeftWork()
        self.after_commit = feed.after_commit
        self.after_commit += (
            self.holders.after_commit,
            self.left_work.after_commit,
            self.waiters.announce,
        )
        # For what must happen once, and not on every broker that hears of the commit.
        self.after_own_commit = feed.after_own_commit
        if self.is_shared:  # our commit may be answered before those that precede it are heard of
            self.after_own_commit.append(self.holders.after_commit)
        self.screen: Callable[[Intent, str], Awaitable[Screened]] | None = None
        self.rate_limit = RateLimit(settings.limits, clock)
        call_roll = self.cluster.call_roll if self.cluster else None
        self.timekeeper = Timekeeper(clock, self.writer, self.readers, self.attendance, call_roll)

    def _share(self, url: str, db: Connection, feed: Feed) -> None:
        # These import psycopg, which a broker on SQLite does without.
        from intentd.kernel.cluster import Cluster
        from intentd.kernel.pooled_readers import ANSWER_SECONDS, PooledReaders
        from intentd.store.postgres.engine import PostgresConnection

        assert isinstance(db, PostgresConnection)
        db.limit_waits(ANSWER_SECONDS, idle_seconds=_FROZEN_WRITER_SECONDS)
        self.readers = PooledReaders(url)
        self.cluster = Cluster(url, feed, self.attendance, self.waiters)


@asynccontextmanager
async def running(location: Location, settings: Settings, clock: Clock) -> AsyncIterator[Broker]:
    broker = Broker(location, settings, clock)
    try:
        await broker.writer.write(_start)
        async with broker.cluster.joined() if broker.cluster else nullcontext():
            timekeeping = asyncio.create_task(broker.timekeeper.run())
            try:
                yield broker
            finally:
                timekeeping.cancel()
                with suppress(asyncio.CancelledError):
                    await timekeeping
                with suppress(StoreError):
                    await broker.timekeeper.save_sightings()
    finally:
        broker.readers.close()
        await broker.writer.close()


def _start(transaction: Transaction) -> None:
    if entries := rules_participants.found_owner(transaction.state):
        transaction.append(entries)
    timer_table.look_again(transaction.db, rules_participants.RETIRE_TIMER)
