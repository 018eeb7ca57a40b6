"""Letting requests wait for a commit that concerns them."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

from intentd.kernel.delivery import wakes
from intentd.protocol import facts as f
from intentd.store.entries import Entry

T = TypeVar("T")

LOG = "log"
WAKES = "wakes"


def inbox_topic(name: str) -> str:
    return f"inbox:{name}"


def tokens_topic(name: str) -> str:
    return f"tokens:{name}"


class Waiters:
    """A topic is one of the above, or an approval's or a delegation's id.

    A notice only says "look again".
    """

    def __init__(self) -> None:
        self._listeners: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._topic_of_kind: dict[str, str] = {}
        self.closing = False

    def announce_as(self, topic: str, kinds: Iterable[str]) -> None:
        self._topic_of_kind |= dict.fromkeys(kinds, topic)

    @contextmanager
    def listening(self, *topics: str) -> Iterator[asyncio.Event]:
        news = asyncio.Event()
        for topic in topics:
            self._listeners[topic].add(news)
        try:
            yield news
        finally:
            for topic in topics:
                self._listeners[topic].discard(news)
                if not self._listeners[topic]:
                    del self._listeners[topic]

    async def until(
        self,
        topic: str,
        seconds: float,
        read: Callable[[], Awaitable[T]],
        enough: Callable[[T], bool],
    ) -> T:
        """Read until the result is `enough` or the time is up, and give the last reading."""
        if not seconds:
            return await read()
        # Listening starts before the first read, so no commit can fall between the two.
        with self.listening(topic) as news, suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not enough(result := await read()) and not self.closing:
                    await news.wait()
                    news.clear()
                return result
        return await read()

    async def notice(self, topic: str, seconds: float) -> None:
        """Wait for the topic's next notice, for at most `seconds`."""
        if seconds and not self.closing:
            with self.listening(topic) as news:
                giving_up = asyncio.get_running_loop().call_later(seconds, news.set)
                try:
                    await news.wait()
                finally:
                    giving_up.cancel()

    def notify(self, topic: str) -> None:
        for news in self._listeners.get(topic, ()):
            news.set()

    def announce(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if wakes(entry):
                for name in entry.recipients:
                    self.notify(inbox_topic(name))
            if entry.approval_id:
                self.notify(entry.approval_id)
            if entry.delegation_id:
                self.notify(entry.delegation_id)
            if topic := self._topic_of_kind.get(entry.facts.KIND):
                self.notify(topic)
            elif isinstance(entry.facts, f.TokensRevoked):
                self.notify(tokens_topic(entry.facts.participant_id))
        if entries:
            self.notify(LOG)

    def release_all(self) -> None:
        self.closing = True
        for topic in self._listeners:
            self.notify(topic)
