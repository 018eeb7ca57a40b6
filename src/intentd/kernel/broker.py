"""The broker's parts, put together. Each subject's module takes a `Broker` and does the work."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from intentd.kernel.clock import Clock
from intentd.kernel.effects import Effects
from intentd.kernel.feed import Feed
from intentd.kernel.holders import Holders
from intentd.kernel.presence import Attendance
from intentd.kernel.rate_limit import RateLimit
from intentd.kernel.readers import FileReaders, Readers
from intentd.kernel.records import Participant
from intentd.kernel.rules import Rulebook
from intentd.kernel.scrubbing import Scrubber
from intentd.kernel.state import fold_into
from intentd.kernel.timekeeper import Timekeeper
from intentd.kernel.transaction import Transaction
from intentd.kernel.waiters import Waiters
from intentd.kernel.world import State, World
from intentd.kernel.writer import Writer
from intentd.protocol.intents import Intent
from intentd.protocol.views import Event
from intentd.settings import Settings
from intentd.store import last_seen, log, schema
from intentd.store.connection import Connection, Location
from intentd.store.errors import StoreDamaged, StoreError
from intentd.store.views import VIEWS

if TYPE_CHECKING:
    from intentd.kernel.cluster import Cluster

P = TypeVar("P")

_FROZEN_WRITER_SECONDS = 5

# An intent that is fit for the log, and the credentials that were masked in it.
Screened = tuple[Intent, tuple[str, ...]]


def _nothing(*_: Any) -> None:
    pass


async def _nothing_to_await(*_: Any) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class Lifecycle:
    """What a subject does at moments that no event marks. Its `effects.py` declares this."""

    set_up: Callable[["Broker"], None] = _nothing
    # In the broker's first transaction.
    at_start: Callable[[Transaction], None] = _nothing
    after_restore: Callable[["Broker", Transaction], None] = _nothing
    # It is given the first event that has a time from the future.
    after_clock_error: Callable[[Transaction, int], None] = _nothing
    # It is given an intent and what that would store, as JSON, before the intent is decided.
    screen: Callable[["Broker", Intent, str], Awaitable[Screened]] | None = None
    after_joining: Callable[["Broker", str], Awaitable[None]] = _nothing_to_await
    after_reading_inbox: Callable[["Broker", Participant, list[Event]], Awaitable[None]] = (
        _nothing_to_await
    )


class Broker:
    def __init__(
        self,
        location: Location,
        settings: Settings,
        clock: Clock,
        rulebook: Rulebook,
        lifecycles: Sequence[Lifecycle],
        report: schema.Report,
    ) -> None:
        db = schema.open_for_writing(location, partial(fold_into, rulebook), report)
        try:
            _require_views(db)
            self.attendance = Attendance(clock, last_seen.load(db))
            feed = Feed(log.head(db).event_id, is_shared=db.is_shared)
        except StoreError:
            db.close()
            raise
        self.settings = settings
        self.clock = clock
        self.rulebook, self.lifecycles = rulebook, lifecycles
        self._parts: dict[type, Any] = {}
        # Whether other brokers write to the same store.
        self.is_shared = db.is_shared
        self.stop_requested = asyncio.Event()
        self.waiters = Waiters()
        self.writer = Writer(db, clock, settings, feed, rulebook)
        self.scrubber = Scrubber(self.writer)
        self.readers: Readers
        self.cluster: Cluster | None = None
        if isinstance(location, Path):
            self.readers = FileReaders(location, self.writer)
        else:
            self._share(location, db, feed)
        self.holders = Holders(self.readers, is_shared=self.is_shared)
        self.after_commit = feed.after_commit
        self.effects = Effects(self.writer, self.readers, self.waiters)
        self.after_commit += (
            self.holders.after_commit,
            self.waiters.announce,
            self.effects.after_commit,
        )
        # For what must happen once, and not on every broker that hears of the commit.
        self.after_own_commit = feed.after_own_commit
        if self.is_shared:  # our commit may be answered before those that precede it are heard of
            self.after_own_commit.append(self.holders.after_commit)
        self.screens = [partial(each.screen, self) for each in lifecycles if each.screen]
        self.rate_limit = RateLimit(settings.limits, clock)
        call_roll = self.cluster.call_roll if self.cluster else None
        self.timekeeper = Timekeeper(
            clock, self.writer, self.readers, self.attendance, call_roll, self._after_clock_error
        )
        for each in lifecycles:
            each.set_up(self)

    def add_part(self, part: object) -> None:
        """For what a subject keeps in memory while this broker runs."""
        self._parts[type(part)] = part

    def part(self, kind: type[P]) -> P:
        found: P = self._parts[kind]
        return found

    def world(self, state: State) -> World:
        return World(state, self.clock.now(), self.settings, self.rulebook)

    def _after_clock_error(self, transaction: Transaction, first_event_id: int) -> None:
        for each in self.lifecycles:
            each.after_clock_error(transaction, first_event_id)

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
async def running(broker: Broker) -> AsyncIterator[Broker]:
    def start(transaction: Transaction) -> None:
        for each in broker.lifecycles:
            each.at_start(transaction)

    try:
        with suppress(StoreError):  # the last broker may have been killed while it erased
            await broker.scrubber.scrub(wait=False)
        await broker.writer.write(start)
        async with broker.cluster.joined() if broker.cluster else nullcontext():
            timekeeping = asyncio.create_task(broker.timekeeper.run())
            try:
                yield broker
            finally:
                timekeeping.cancel()
                with suppress(asyncio.CancelledError):
                    await timekeeping
                with suppress(StoreError):
                    await broker.timekeeper.save_last_seen()
    finally:
        broker.scrubber.close()
        broker.readers.close()
        await broker.writer.close()


def _require_views(db: Connection) -> None:
    missing = sorted(
        {"search_index", "search_progress", *(view.table for view in VIEWS.values())} - db.tables()
    )
    if missing or (log.head(db).event_id and not db.value("SELECT 1 FROM participants LIMIT 1")):
        raise StoreDamaged(
            f"{db.name} has lost views ({', '.join(missing) or 'participants'}). "
            "`intentd rebuild` makes them again from the log."
        )
