"""Handing work from the event loop to a thread.

An executor's thread keeps the GIL for its own bookkeeping after it has woken the loop, which then
has to be woken a second time. Every commit and every scan would pay for that.
"""

import asyncio
import atexit
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, TypeVar

T = TypeVar("T")

# For how long the loop stands still for a thread.
_MOMENT_SECONDS = 0.002


def fail(answer: asyncio.Future[Any], error: BaseException) -> None:
    """A future refuses a StopIteration, and would then never be done."""
    if isinstance(error, StopIteration):
        cause, error = error, RuntimeError("The work raised StopIteration.")
        error.__cause__ = cause
    answer.set_exception(error)


class Workers:
    """Up to `most` threads, started as they are needed."""

    def __init__(self, name: str, most: int) -> None:
        self._name, self._most = name, most
        self._waiting: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]
        self._waiting = SimpleQueue()
        self._started: list[Thread] = []
        self._unfinished: set[asyncio.Future[Any]] = set()
        # The interpreter must not end under a thread that is inside a native library.
        atexit.register(self.close)

    def run(self, work: Callable[[], T]) -> asyncio.Future[T]:
        """Cancelling the future does not stop the work."""
        if not self._most:
            raise RuntimeError(f"The {self._name} threads are closed.")
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._unfinished.add(answer)
        if len(self._started) < min(len(self._unfinished), self._most):
            self._started.append(Thread(target=self._serve, name=self._name, daemon=True))
            self._started[-1].start()
        self._waiting.put((work, answer))
        return answer

    def run_at_once(self, work: Callable[[], T]) -> asyncio.Future[T]:
        """For work that soon lets go of the GIL, which a busy loop would keep it from taking."""
        beginning = Lock()
        beginning.acquire()

        def begin() -> T:
            beginning.release()
            return work()

        answer = self.run(begin)
        beginning.acquire(timeout=_MOMENT_SECONDS)
        return answer

    def run_briefly(self, work: Callable[[], T]) -> asyncio.Future[T]:
        """For work that is mostly over in a moment. The future is then done on return."""
        ending = Lock()
        ending.acquire()
        results: list[T] = []

        def finish() -> T:
            try:
                results.append(work())
                return results[0]
            finally:
                ending.release()

        answer = self.run(finish)
        if ending.acquire(timeout=_MOMENT_SECONDS) and results:
            self._settle(answer, answer.set_result, results[0])
        return answer

    def close(self, *, wait: bool = True) -> None:
        """What has been handed over is still done."""
        self._most = 0
        for _ in self._started:
            self._waiting.put(None)
        if wait:
            for thread in self._started:
                thread.join()
            atexit.unregister(self.close)

    def _serve(self) -> None:
        while job := self._waiting.get():
            self._do(*job)
            del job  # it may hold megabytes

    def _do(self, work: Callable[[], T], answer: asyncio.Future[T]) -> None:
        settling: tuple[Callable[[Any], None], Any]
        try:
            settling = answer.set_result, work()
        except BaseException as error:
            settling = partial(fail, answer), error
        with suppress(RuntimeError):  # the loop has ended
            answer.get_loop().call_soon_threadsafe(self._settle, answer, *settling)

    def _settle(
        self, answer: asyncio.Future[Any], how: Callable[[Any], None], outcome: Any
    ) -> None:
        self._unfinished.discard(answer)
        if not answer.done():
            how(outcome)
