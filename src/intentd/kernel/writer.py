"""The one writer: it takes the jobs that are waiting and commits them together."""

import asyncio
from collections.abc import Callable, Sequence
from contextvars import Context
from datetime import datetime
from typing import Any, TypeVar

from msgspec import Struct

from intentd.kernel.clock import Clock
from intentd.kernel.feed import Feed
from intentd.kernel.rules import Rulebook
from intentd.kernel.state import StoredState, expect_counter
from intentd.kernel.threads import Workers, fail
from intentd.kernel.transaction import Transaction
from intentd.protocol.problems import Refusal
from intentd.settings import Settings
from intentd.store import log
from intentd.store.connection import Connection
from intentd.store.errors import StoreAway, StoreDamaged, StoreError, StoreLocked, WriteRefused

T = TypeVar("T")

MAX_BATCH_JOBS = 256
LOCK_WAIT_SECONDS = 2.0
_LOCK_RETRY_SECONDS = 0.02


class _Job(Struct, eq=False):
    run: Callable[[Transaction], Any]
    answer: asyncio.Future[Any]
    intent_keys: Sequence[tuple[str, str]]


class _JobFailed(Exception):
    def __init__(self, job: _Job) -> None:
        self.job = job


class Writer:
    """Jobs and their SQL run on the event loop, and only the commit in a thread.

    That way the sync blocks no reader, and the two threads do not fight over the GIL at every
    statement. Jobs that arrive during a commit make up the next batch. With a database server
    the loop also runs on while a job waits for a row.
    """

    def __init__(
        self, db: Connection, clock: Clock, settings: Settings, feed: Feed, rulebook: Rulebook
    ) -> None:
        self._rulebook = rulebook
        self._db, self._clock, self._settings, self._feed = db, clock, settings, feed
        self._thread = Workers("intentd-commit", 1)
        self._waiting: list[_Job] = []
        self._draining: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        # When one batch follows straight on another, they go out while its commit is under way.
        self._has_replies_to_send = False
        # What the last batch left, if it was committed.
        self._left: tuple[StoredState, log.Head] | None = None
        self._roster_stamp = -1
        self._counters: list[str] = []
        # Told when the soonest timer that a commit has set is due.
        self.on_timer: Callable[[datetime], None] = lambda _: None

    def write(
        self, job: Callable[[Transaction], T], intent_keys: Sequence[tuple[str, str]] = ()
    ) -> asyncio.Future[T]:
        """Run `job` in the next batch. Its result or refusal comes only after the commit.

        A job may be run again if a neighbour fails, so it changes nothing but its transaction.
        `intent_keys` are the senders and ids that it will look up, which a batch fetches together.
        """
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Job(job, answer, intent_keys))
        if self._draining is None:
            # It serves many requests, so it must not inherit the context of the first.
            self._draining = asyncio.create_task(self._drain(), context=Context())
        return answer

    async def between_batches(self, work: Callable[[Connection], T]) -> T:
        """For slow work that cannot run in a transaction. Writes queue up meanwhile."""

        async def in_turn() -> T:
            async with self._turn:
                return await self._thread.run(lambda: work(self._db))

        # A thread cannot be cancelled, and the connection is its own until it has finished.
        return await asyncio.shield(in_turn())

    @property
    def is_idle(self) -> bool:
        return not self._turn.locked()

    def look(self, read: Callable[[StoredState], T]) -> T:
        """Only while it is idle, and on a file. What was just written is still in its memory."""
        with self._db.snapshot():
            state, _ = self._left = self._start()
            state.trim()
            return read(state)

    async def close(self) -> None:
        if self._draining:
            await self._draining
        await self.between_batches(lambda db: db.close())
        self._thread.close()

    async def _drain(self) -> None:
        try:
            while self._waiting:
                async with self._turn:
                    batch = self._waiting[:MAX_BATCH_JOBS]
                    del self._waiting[:MAX_BATCH_JOBS]
                    await self._write(batch)
                    self._has_replies_to_send = True
        finally:
            self._draining, self._has_replies_to_send = None, False

    async def _write(self, batch: list[_Job]) -> None:
        while batch:
            try:
                return await self._commit(batch)
            except _JobFailed as failure:
                batch.remove(failure.job)
                _settle(failure.job, failure.__cause__)
            except Exception as error:
                if isinstance(error, StoreAway):  # those behind it have waited as long
                    batch, self._waiting = batch + self._waiting, []
                if isinstance(error, StoreError) or len(batch) == 1:
                    for job in batch:
                        _settle(job, error)
                else:  # some job's rows cannot be written: alone, each fails only itself
                    for job in batch:
                        await self._write([job])
                return None
        return None

    async def _commit(self, batch: list[_Job]) -> None:
        await self._begin()
        db = self._db
        try:
            transaction, outcomes = await db.on_loop(lambda: self._decide(batch))
            self._feed.expect(transaction.entries)
            if db.is_shared:
                await db.on_loop(db.commit)
            elif self._has_replies_to_send:
                await self._thread.run_at_once(db.commit)
            else:
                await self._thread.run(db.commit)
        except BaseException:
            db.rollback()
            raise
        self._left = transaction.state, transaction.head
        self._feed.committed(transaction.entries)
        if due_at := transaction.state.soonest_timer:
            transaction.state.soonest_timer = None
            self.on_timer(due_at)
        for job, outcome in zip(batch, outcomes, strict=True):
            _settle(job, outcome)

    def _decide(self, batch: list[_Job]) -> tuple[Transaction, list[Any]]:
        if self._db.is_shared:
            self._read_ahead(batch)
        state, head = self._start()  # the time is read only after this, when the lock is ours
        transaction = Transaction(state, head, self._clock.now(), self._settings, self._rulebook)
        outcomes = [_run(job, transaction) for job in batch]
        if self._db.is_shared:
            self._counters = transaction.state.counters_read() or self._counters
        transaction.flush()
        return transaction, outcomes

    def _start(self) -> tuple[StoredState, log.Head]:
        """Go on from the last batch, as far as nobody else can have written since."""
        db, left, self._left = self._db, self._left, None
        head = log.head(db) if db.is_shared else None
        stamp_before, self._roster_stamp = self._roster_stamp, db.roster_stamp()
        if left is None or stamp_before != self._roster_stamp:
            return StoredState(db), head or log.head(db)
        if head is None:  # a file's stamp changes with any commit of another connection
            return left
        left[0].forget_records()
        return left[0], head

    def _read_ahead(self, batch: list[_Job]) -> None:
        """With the lock's own round trip. The last batch's counters are a good guess at these."""
        for prefix in self._counters:
            expect_counter(self._db, prefix)
        for job in batch:
            for key in job.intent_keys:
                log.expect_intent(self._db, *key)

    async def _begin(self) -> None:
        for _ in range(int(LOCK_WAIT_SECONDS / _LOCK_RETRY_SECONDS)):
            try:
                return self._db.begin_write(wait=False)
            except StoreLocked:
                await asyncio.sleep(_LOCK_RETRY_SECONDS)
        return self._db.begin_write(wait=False)


def _run(job: _Job, transaction: Transaction) -> Any:
    appended = len(transaction.entries)
    try:
        return job.run(transaction)
    except Exception as error:
        if isinstance(error, Refusal) and len(transaction.entries) == appended:
            return error
        if isinstance(error, StoreError | WriteRefused) and not isinstance(error, StoreDamaged):
            raise  # which may be no fault of this job's
        raise _JobFailed(job) from error


def _settle(job: _Job, outcome: Any) -> None:
    if job.answer.done():
        return
    if isinstance(outcome, BaseException):
        fail(job.answer, outcome)
    else:
        job.answer.set_result(outcome)
