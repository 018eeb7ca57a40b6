"""Firing timers through the writer, by the wall clock."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from intentd.kernel import clock_errors, timer_table
from intentd.kernel.clock import TICK_SECONDS, Clock
from intentd.kernel.presence import Attendance
from intentd.kernel.readers import Readers
from intentd.kernel.records import Timer
from intentd.kernel.state import StoredState
from intentd.kernel.transaction import Transaction
from intentd.kernel.writer import MAX_BATCH_JOBS, Writer
from intentd.store import last_seen
from intentd.store.errors import StoreDamaged, StoreError

_RETRY_FAULTY_TIMER = timedelta(minutes=1)
_SAVE_LAST_SEEN_EVERY = timedelta(minutes=1)
_SHORTEST_NAP_SECONDS = 0.02
# After so long a gap the clock may be wrong, and much of what timers do cannot be undone. So those
# that came due in the gap, which are late anyway, wait a little for the clock to be put right.
_DOUBTFUL_GAP = timedelta(days=2)
_DOUBT_SECONDS = 10

logger = logging.getLogger(__name__)


class Timekeeper:
    def __init__(
        self,
        clock: Clock,
        writer: Writer,
        readers: Readers,
        attendance: Attendance,
        call_roll: Callable[[], Awaitable[None]] | None,
        after_clock_error: Callable[[Transaction, int], None],
    ) -> None:
        self._undo_clock_error = partial(clock_errors.undo, after_clock_error)
        self._clock, self._writer, self._readers = clock, writer, readers
        self._attendance = attendance
        self._is_due_soon = asyncio.Event()
        writer.on_timer = self._note_timer
        self._call_roll = call_roll
        self._saved_at = clock.now()
        self._latest_reading: datetime | None = None
        self._gap_ended_at: datetime | None = None
        self._doubt_ends = 0.0

    async def run(self) -> None:
        """Each wait is short, because waits do not count the time that a laptop sleeps."""
        failing = False
        while True:
            self._is_due_soon.clear()
            try:
                nap_seconds, failing = await self.tick(doubting=True), False
            except StoreError as error:
                if not failing:
                    logger.warning("Timers wait for the store: %s", error)
                nap_seconds, failing = TICK_SECONDS, True
            # A commit may have set an earlier timer, but need not be followed up singly.
            await asyncio.sleep(min(nap_seconds, _SHORTEST_NAP_SECONDS))
            with suppress(TimeoutError):
                async with asyncio.timeout(nap_seconds - _SHORTEST_NAP_SECONDS):
                    await self._is_due_soon.wait()

    def _note_timer(self, due_at: datetime) -> None:
        """Wake up for a timer that is due before the next tick."""
        if (due_at - self._clock.now()).total_seconds() < TICK_SECONDS:
            self._is_due_soon.set()

    async def tick(self, *, doubting: bool = False) -> float:
        """Fire what is due, and say how long it is until the next look."""
        self._clock.awake_since()
        await self._check_clock()
        look = partial(self._look, doubting)
        due, soonest = await self._readers.lookup(look)
        while due:
            if self._call_roll:  # whoever seems silent here may just have spoken to another broker
                await self._call_roll()
            await asyncio.gather(*map(self._fire, due))
            self._clock.awake_since()
            due, soonest = await self._readers.lookup(look)
        if abs(self._clock.now() - self._saved_at) > _SAVE_LAST_SEEN_EVERY:
            await self.save_last_seen()
        until_due = (soonest - self._clock.now()).total_seconds() if soonest else TICK_SECONDS
        return max(0.0, min(TICK_SECONDS, until_due))

    async def _check_clock(self) -> None:
        latest, now = self._latest_reading, self._clock.now()
        if latest is None:
            latest, was_ahead = await self._readers.lookup(
                lambda s: (clock_errors.newest_stamp(s.db), clock_errors.has_traces(s.db, now))
            )
        else:
            was_ahead = latest - now > clock_errors.TOLERANCE
        if was_ahead:
            if await self._writer.write(self._undo_clock_error):
                self._attendance.forget_future()
            latest, self._gap_ended_at = now, None
        self._latest_reading = latest

    def _look(self, doubting: bool, state: StoredState) -> tuple[list[Timer], datetime | None]:
        now = self._clock.now()
        latest = self._latest_reading or now
        if now - latest > _DOUBTFUL_GAP:
            self._gap_ended_at, self._doubt_ends = now, time.monotonic() + _DOUBT_SECONDS
        self._latest_reading = max(latest, now)
        after = self._gap_ended_at if doubting and time.monotonic() < self._doubt_ends else None
        soonest = timer_table.next_check(state.db, after)
        is_due = soonest is not None and soonest <= now
        return timer_table.due(state.db, now, MAX_BATCH_JOBS, after) if is_due else [], soonest

    async def save_last_seen(self) -> None:
        self._saved_at = self._clock.now()
        if seen := self._attendance.take_unsaved():
            await self._writer.write(lambda transaction: last_seen.save(transaction.db, seen))

    async def _fire(self, timer: Timer) -> None:
        try:
            await self._writer.write(partial(self._decide, timer))
        except Exception as error:
            if isinstance(error, StoreError) and not isinstance(error, StoreDamaged):
                raise
            # One faulty timer must not hold up the rest.
            retry_at = self._clock.now() + _RETRY_FAULTY_TIMER
            await self._writer.write(lambda tx: timer_table.put_off(tx.db, timer, retry_at))
            logger.exception("The %s timer of %s failed", timer.kind, timer.about)

    def _decide(self, seen: Timer, transaction: Transaction) -> None:
        # Read again under the write lock: an intent may have moved or cleared it.
        timer = transaction.state.get(Timer, (seen.kind, seen.about))
        if timer is None:
            return
        world = transaction.world
        early = world.now < timer.due_at
        outcome = (
            timer.due_at if early else transaction.rulebook.fire(world, timer, self._attendance)
        )
        if isinstance(outcome, datetime):
            timer_table.put_off(transaction.db, timer, outcome)
        else:
            transaction.append(outcome)
