"""What servers have sent to a caller besides results, once judged, until that caller reads it.

A channel is one caller's, for one provider. It is only in memory, as the connections are that its
messages came over. The log has a verdict on each of them that holds any of the server's words.
"""

import asyncio
import itertools
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from intentd.kernel.waiters import Waiters
from intentd.protocol.gateway_views import Message
from intentd.protocol.taint import Taint

Json = dict[str, Any]

_MOST_UNREAD = 1000
_MOST_OF_A_CALLER = 64
_MOST_REQUESTS_REMEMBERED = 256
# A reader comes back at once. One that stays away for this long has gone.
_GONE_SECONDS = 15.0
_KEPT_SECONDS = 3600.0
# Each judged message is a commit, so a server's logging may not go faster than this.
_BURST = 200
_PER_SECOND = 2


class Unread(NamedTuple):
    message: Message
    # Each with the event that carries it.
    taints: list[tuple[Taint, int]]


@dataclass(eq=False)
class Channel:
    name: str
    topic: str
    unread: deque[Unread] = field(default_factory=lambda: deque(maxlen=_MOST_UNREAD))
    questions: dict[int, asyncio.Future[dict[str, Json]]] = field(default_factory=dict)
    last_of: dict[str, int] = field(default_factory=dict)
    subscribed: set[str] = field(default_factory=set)
    # Messages are judged one at a time, so that they keep their order.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    readers: int = 0
    seen_at: float = field(default_factory=time.monotonic)
    _allowance: float = _BURST
    _allowed_at: float = field(default_factory=time.monotonic)

    @property
    def is_read(self) -> bool:
        return bool(self.readers) or time.monotonic() - self.seen_at < _GONE_SECONDS

    def may_take_more(self) -> bool:
        now = time.monotonic()
        self._allowance = min(_BURST, self._allowance + (now - self._allowed_at) * _PER_SECOND)
        self._allowed_at = now
        if may := self._allowance >= 1:
            self._allowance -= 1
        return may


class Channels:
    def __init__(self, waiters: Waiters) -> None:
        self._waiters = waiters
        self._of_caller: dict[str, dict[tuple[str, str], Channel]] = {}
        # They go on from a broker that ran before, whose last number a reader may still hold.
        self._numbers = itertools.count(time.time_ns() // 1000)

    def open(self, caller: str, provider_id: str, name: str) -> Channel:
        if (found := self.find(caller, provider_id, name)) is None:
            self._drop_old()
            own = self._of_caller.setdefault(caller, {})
            if len(own) >= _MOST_OF_A_CALLER:
                del own[min(own, key=lambda key: (own[key].is_read, own[key].seen_at))]
            found = own[provider_id, name] = Channel(name, f"channel:{caller}:{provider_id}:{name}")
        found.seen_at = time.monotonic()
        return found

    def find(self, caller: str, provider_id: str, name: str) -> Channel | None:
        return self._of_caller.get(caller, {}).get((provider_id, name))

    def _drop_old(self) -> None:
        oldest = time.monotonic() - _KEPT_SECONDS
        kept = {
            caller: {key: each for key, each in own.items() if each.seen_at > oldest}
            for caller, own in self._of_caller.items()
        }
        self._of_caller = {caller: own for caller, own in kept.items() if own}

    def put(
        self,
        channel: Channel,
        request_id: str | None,
        taints: list[tuple[Taint, int]],
        **content: Any,
    ) -> int:
        number = next(self._numbers)
        message = Message(number=number, request_id=request_id, **content)
        channel.unread.append(Unread(message, taints))
        if request_id:
            channel.last_of[request_id] = number
            if len(channel.last_of) > _MOST_REQUESTS_REMEMBERED:
                del channel.last_of[next(iter(channel.last_of))]
        self._waiters.notify(channel.topic)
        return number

    def last_number(self, caller: str, request_id: str) -> int:
        own = self._of_caller.get(caller, {}).values()
        return max((each.last_of.get(request_id, 0) for each in own), default=0)

    async def read(self, channel: Channel, after: int, seconds: float) -> list[Unread]:
        while channel.unread and channel.unread[0].message.number <= after:
            channel.unread.popleft()
        channel.readers += 1
        try:
            if not channel.unread:
                await self._waiters.notice(channel.topic, seconds)
        finally:
            channel.readers, channel.seen_at = channel.readers - 1, time.monotonic()
        return list(channel.unread)
