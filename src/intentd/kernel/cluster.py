"""A broker's line to the others on its database: it follows the log, and trades presence."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import msgspec

from intentd.kernel.feed import Feed
from intentd.kernel.peers import Peers
from intentd.kernel.pooled_readers import ANSWER_SECONDS
from intentd.kernel.presence import Attendance
from intentd.kernel.waiters import WAKES, Waiters
from intentd.store import log
from intentd.store.errors import StoreAway, StoreError
from intentd.store.postgres.engine import LOG_CHANNEL, PostgresConnection

_PRESENCE_CHANNEL = "presence"
_POLL_SECONDS = 0.5
_RECONNECT_SECONDS = 0.2
_EVENTS_PER_READ = 500
# An outage that lasts longer counts as sleep: nobody could show a sign of life during it.
_LONGEST_BLIP_SECONDS = 1.5

logger = logging.getLogger(__name__)


class Cluster:
    """A NOTIFY only says "look now". The log is polled as well, so a lost one costs only time."""

    def __init__(self, url: str, feed: Feed, attendance: Attendance, waiters: Waiters) -> None:
        self._db = PostgresConnection(url)
        self._db.limit_waits(ANSWER_SECONDS)
        self._feed, self._attendance, self._waiters = feed, attendance, waiters
        self.peers = Peers(attendance)
        self._stirred = asyncio.Event()
        self._heard = asyncio.Event()
        self._is_behind = True
        self._failure: StoreError | None = None
        self._worked_at = 0.0
        feed.on_gap = self._fall_behind
        attendance.on_urgent_news = self._report_soon

    @asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        db = self._db
        try:
            await db.on_loop(self._connect)
            following = asyncio.create_task(self._follow())
            try:
                yield
            finally:
                following.cancel()
                await asyncio.wait([following])
                if not self._failure:
                    farewell = self.peers.reports(leaving=True)
                    with suppress(StoreError):
                        await db.on_loop(partial(db.notify, _PRESENCE_CHANNEL, farewell))
        finally:
            db.close()

    async def call_roll(self) -> None:
        """Return once every other broker has told what it saw until now, or has gone."""
        call = self.peers.call_roll() if self.peers else 0
        while not self._failure and not self.peers.have_answered(call):
            self._heard.clear()
            if self.peers.owes_report:
                self._stirred.set()
            await self._heard.wait()
        if self._failure:
            raise StoreAway(str(self._failure))

    def _fall_behind(self) -> None:
        self._is_behind = True
        self._stirred.set()

    def _report_soon(self) -> None:
        if self.peers:
            self.peers.owes_report = True
            self._stirred.set()

    def _connect(self) -> None:
        self._db.listen(LOG_CHANNEL, _PRESENCE_CHANNEL)
        if self._failure:
            logger.warning("%s answers again.", self._db.name)
            if asyncio.get_running_loop().time() - self._worked_at > _LONGEST_BLIP_SECONDS:
                self._attendance.wake_up()
        if (head := self._head_behind_us()) is not None:
            logger.error("The log of %s went back to event %d.", self._db.name, head)
            self._feed.heard_through = head
        self.peers.start_afresh()
        self._failure, self._is_behind = None, True

    def _head_behind_us(self) -> int | None:
        """The log's head can go back after a restore, or a failover to a lagging replica."""
        heard_through = self._feed.heard_through
        head = log.head(self._db).event_id
        return head if head < heard_through else None

    async def _follow(self) -> None:
        loop, poll_at = asyncio.get_running_loop(), 0.0
        while True:
            try:
                if self._failure:
                    await self._db.on_loop(self._connect)
                self._stirred.clear()
                if is_poll := loop.time() >= poll_at:
                    poll_at = loop.time() + _POLL_SECONDS
                    self._is_behind = self.peers.owes_report = True
                await self._db.on_loop(partial(self._trade, is_poll))
                self._worked_at = loop.time()
                self._heard.set()
                if not (self._is_behind or self.peers.owes_report):
                    await self._await_news(poll_at)
            except Exception as error:
                if not self._failure:
                    is_bug = not isinstance(error, StoreError)
                    logger.warning("Out of touch with other brokers: %s", error, exc_info=is_bug)
                self._failure = error if isinstance(error, StoreError) else StoreError(str(error))
                self._db.close()
                self._heard.set()
                await asyncio.sleep(_RECONNECT_SECONDS)

    def _trade(self, is_poll: bool) -> None:
        db, feed = self._db, self._feed
        self._take_notices()
        if self._is_behind:
            self._is_behind = False
            entries = log.after(db, feed.heard_through, _EVENTS_PER_READ)
            feed.found(entries)
            self._is_behind |= len(entries) == _EVENTS_PER_READ
        if self.peers.owes_report:
            db.notify(_PRESENCE_CHANNEL, self.peers.reports())
        # Those that came with an answer have left the socket, and would not end a wait for it.
        self._take_notices()
        if is_poll:
            self.peers.drop_the_silent()

    def _take_notices(self) -> None:
        for channel, text in self._db.notices():
            with suppress(ValueError, msgspec.DecodeError):  # anyone on the database can notify
                if channel == LOG_CHANNEL:
                    self._is_behind |= int(text) > self._feed.heard_through
                elif self.peers.hear(text):
                    self._waiters.notify(WAKES)

    async def _await_news(self, until: float) -> None:
        loop, socket = asyncio.get_running_loop(), self._db.socket
        timer = loop.call_at(until, self._stirred.set)
        loop.add_reader(socket, self._stirred.set)
        try:
            await self._stirred.wait()
        finally:
            loop.remove_reader(socket)
            timer.cancel()
