"""The work that a broker does outside its transactions.

An `Effect` changes the world outside, so the log must say that it began and how it ended:

    1. Its subject appends a "started" event, in the transaction that decides on it.
    2. After the commit the subject calls `broker.effects.start(effect)`.
    3. `act` runs, and then `finish` or `break_off` records the end.
    4. If the broker dies in between, the next start breaks the effect off. It never runs again.

A `Watch` finds the work that waits in the store, such as a call that has been approved.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from intentd.kernel.readers import Readers
from intentd.kernel.state import StoredState
from intentd.kernel.transaction import Transaction
from intentd.kernel.waiters import Waiters
from intentd.kernel.writer import Writer
from intentd.protocol.problems import Refusal
from intentd.store.entries import Entry
from intentd.store.errors import StoreDamaged, StoreError

T = TypeVar("T")
E = TypeVar("E", bound="Effect[Any]")

_LOOK_SECONDS = 1.0
_LONGEST_GAP_SECONDS = 60.0
_STORE_RETRY_SECONDS = 0.5
_DRAIN_SECONDS = 2.0

logger = logging.getLogger(__name__)


class Unfinished(NamedTuple):
    """Why an effect has no result. If it `may_have_acted`, its outcome is unknown."""

    code: str
    reason: str
    may_have_acted: bool = True


_BROKER_STOPPED = Unfinished("broker_lost", "the broker stopped while the action ran")
_BUG = Unfinished("internal_error", "the broker hit a bug")


class Effect(ABC, Generic[T]):
    """Each kind of effect is a subclass. `key` is the id of the record that says it has begun."""

    def __init__(self, key: str) -> None:
        self.key = key
        self._stopped_for: Unfinished | None = None
        # Set only during `act`: what follows records the end, and must not be cancelled.
        self._acting: asyncio.Task[Any] | None = None

    async def prepare(self) -> None:
        """Runs before `act`, and may `stop` the effect before it has done anything."""

    @abstractmethod
    async def act(self) -> T:
        """Do the work. `stop` cancels it."""

    @abstractmethod
    async def finish(self, result: T) -> None:
        """Record the result, with `Effects.record`."""

    async def explain(self, error: Exception) -> Unfinished | None:
        """What an error from `act` means. None says that it is a bug."""
        return None

    @staticmethod
    @abstractmethod
    def break_off(key: str, why: Unfinished, transaction: Transaction) -> None:
        """Record that it ended without a result, unless its end is on record already."""

    def stop(self, code: str, reason: str) -> None:
        self._stopped_for = self._stopped_for or Unfinished(code, reason)
        if self._acting:
            self._acting.cancel()

    async def _run(self) -> T | Unfinished:
        await self.prepare()
        if self._stopped_for:
            return self._stopped_for._replace(may_have_acted=False)
        self._acting = asyncio.current_task()
        try:
            return await self.act()
        except asyncio.CancelledError:
            if self._stopped_for is None:
                raise
            return self._stopped_for
        finally:
            self._acting = None


@dataclass
class Watch:
    """`look` starts what is due, with `Effects.once`.

    It is called at the start, after a commit that has an event which it is `prompted_by`, and after
    `prompt`. It is called again a second later if it found work, failed or returned True. So work
    that fails is tried again, and an idle broker reads nothing.
    """

    look: Callable[[StoredState], bool | None]
    prompted_by: Callable[[Entry], bool]
    news: asyncio.Event = field(default_factory=asyncio.Event)

    def prompt(self) -> None:
        self.news.set()


class Backoff:
    """Spaces out the attempts at things that keep failing. Each gap is twice the one before."""

    def __init__(self) -> None:
        # For each key: when to try it next, and how long the gap before that was.
        self._next: dict[str, tuple[float, float]] = {}

    def due(self, failing: Iterable[str], now: float) -> list[str]:
        """Which to try now. A key that is left out of `failing` starts afresh if it returns."""
        first = (now + _LOOK_SECONDS, _LOOK_SECONDS)
        self._next = {key: self._next.get(key, first) for key in failing}
        due = [key for key, (at, _) in self._next.items() if now >= at]
        for key in due:
            gap = min(2 * self._next[key][1], _LONGEST_GAP_SECONDS)
            self._next[key] = (now + gap, gap)
        return due


class Effects:
    def __init__(self, writer: Writer, readers: Readers, waiters: Waiters) -> None:
        self._writer, self._readers, self._waiters = writer, readers, waiters
        self._left_running: list[tuple[type[Effect[Any]], Callable[..., Iterable[str]]]] = []
        self._watches: list[Watch] = []
        self._effects: dict[tuple[type, str], Effect[Any]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._keys_in_use: set[Hashable] = set()
        self._work_found = 0

    def declare(
        self, kind: type[Effect[Any]], left_running: Callable[[StoredState], Iterable[str]]
    ) -> None:
        """`left_running` gives the keys of those that this broker began and never ended."""
        self._left_running.append((kind, left_running))

    def watch(
        self,
        look: Callable[[StoredState], bool | None],
        prompted_by: Callable[[Entry], bool] = lambda _: False,
    ) -> Watch:
        self._watches.append(watch := Watch(look, prompted_by))
        return watch

    def after_commit(self, entries: Sequence[Entry]) -> None:
        for watch in self._watches:
            if any(map(watch.prompted_by, entries)):
                watch.prompt()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """For work that goes on when its client hangs up."""
        task = asyncio.create_task(work, context=Context())
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, StoreError):
            logger.warning("Background work waits for the store: %s", error)
        elif error and not isinstance(error, Refusal):
            logger.error("Background work failed", exc_info=error)

    def once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, Any]]) -> None:
        """Spawn `work`, unless work with this key is under way."""
        self._work_found += 1
        if key not in self._keys_in_use:
            self._keys_in_use.add(key)
            self.spawn(work()).add_done_callback(lambda _: self._keys_in_use.discard(key))

    def start(self, effect: Effect[Any]) -> asyncio.Task[None]:
        """Call this after the commit that records its start."""
        self._effects[type(effect), effect.key] = effect
        return self.spawn(self._carry_out(effect))

    def under_way(self, kind: type[E], key: str) -> E | None:
        """Only those on this broker."""
        found = self._effects.get((kind, key))
        return found if isinstance(found, kind) else None

    async def wait_for(self, effect: Effect[Any], seconds: float) -> None:
        """Until it has ended, the time is up or the broker stops."""
        if self.under_way(type(effect), effect.key):
            await self._waiters.notice(_topic(effect), seconds)

    async def _carry_out(self, effect: Effect[Any]) -> None:
        try:
            try:
                outcome = await effect._run()
            except Exception as error:
                if (outcome := await effect.explain(error)) is None:
                    await self.record(partial(effect.break_off, effect.key, _BUG))
                    raise
            if isinstance(outcome, Unfinished):
                await self.record(partial(effect.break_off, effect.key, outcome))
            else:
                await effect.finish(outcome)
        finally:
            del self._effects[type(effect), effect.key]
            self._waiters.notify(_topic(effect))

    async def record(self, job: Callable[[Transaction], T]) -> T:
        """The effect has happened, so its record waits for a store that is away."""
        while True:
            try:
                return await self._writer.write(job)
            except StoreDamaged:
                raise
            except StoreError:
                await asyncio.sleep(_STORE_RETRY_SECONDS)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Enter this after every `declare` and `watch`, and after a restore is dealt with."""
        await self._writer.write(self._recover)
        watching = [asyncio.create_task(self._keep(watch)) for watch in self._watches]
        try:
            yield
        finally:
            for task in watching:
                task.cancel()
            await asyncio.gather(*watching, return_exceptions=True)
            await self._drain()

    def _recover(self, transaction: Transaction) -> None:
        for kind, left_running in self._left_running:
            for key in list(left_running(transaction.state)):
                kind.break_off(key, _BROKER_STOPPED, transaction)

    async def _keep(self, watch: Watch) -> None:
        while True:
            watch.news.clear()
            found_before = self._work_found
            try:
                again = await self._readers.lookup(watch.look) or self._work_found != found_before
            except StoreError:
                again = True
            except Exception:  # the work must not be left waiting for ever
                logger.exception("Looking for background work failed")
                again = True
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_SECONDS if again else None):
                    await watch.news.wait()

    async def _drain(self) -> None:
        """Effects get a moment to finish, and then one to record that they were stopped."""
        await self._let_effects_end()
        for effect in self._effects.values():
            effect.stop(_BROKER_STOPPED.code, _BROKER_STOPPED.reason)
        await self._let_effects_end()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _let_effects_end(self) -> None:
        if self._effects and self._tasks:
            await asyncio.wait(self._tasks, timeout=_DRAIN_SECONDS)


def _topic(effect: Effect[Any]) -> str:
    return f"effect:{type(effect).__name__}:{effect.key}"
