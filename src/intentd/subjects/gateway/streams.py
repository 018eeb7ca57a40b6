"""Putting a host's chunks together. Nothing is stored or judged before the last."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256

from intentd.kernel.identity import Outsider
from intentd.protocol.gateway import Chunk
from intentd.settings import GatewaySettings

MAX_STREAMS_OF_A_HOST = 8


class StreamBroken(Exception):
    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code, self.reason = f"stream_{code}", reason


@dataclass
class Stream:
    next_seq: int
    heard_at: datetime
    data: bytearray = field(default_factory=bytearray)
    judged: asyncio.Event = field(default_factory=asyncio.Event)


class Streams:
    def __init__(self, settings: GatewaySettings) -> None:
        self._most_bytes = settings.max_bytes
        self._longest_silence = timedelta(seconds=settings.stream_seconds)
        self.open: dict[tuple[Outsider, str], Stream] = {}
        self.on_opened: Callable[[], None] = lambda: None

    def take(self, host: Outsider, chunk: Chunk, now: datetime) -> bytes | None:
        """All the data, after the last chunk. The caller must `end` a whole or broken stream."""
        stream = self.open.get((host, chunk.request_id))
        if stream is None:
            its_own = sum(each.provider_id == host.provider_id for each, _ in self.open)
            if its_own >= MAX_STREAMS_OF_A_HOST:
                raise StreamBroken("too_many", f"{its_own} other streams are still open")
            stream = self.open[host, chunk.request_id] = Stream(min(chunk.seq, 1), now)
            self.on_opened()
        if chunk.seq < stream.next_seq:
            raise StreamBroken("repeat", f"chunk {chunk.seq} came again")
        if chunk.seq > stream.next_seq:
            raise StreamBroken("gap", f"chunk {chunk.seq} came before chunk {stream.next_seq}")
        stream.data += chunk.data.encode()
        stream.next_seq, stream.heard_at = chunk.seq + 1, now
        if len(stream.data) > self._most_bytes:
            raise StreamBroken("too_large", f"it is over the limit of {self._most_bytes} bytes")
        if chunk.sha256 is None:
            return None
        if sha256(stream.data).hexdigest() != chunk.sha256.strip().lower():
            raise StreamBroken("digest", "`sha256` is not that of the data")
        return bytes(stream.data)

    async def wait_until_judged(self, host: Outsider, request_id: str, seconds: float) -> None:
        if stream := self.open.get((host, request_id)):
            with suppress(TimeoutError):
                await asyncio.wait_for(stream.judged.wait(), seconds)

    def end(self, host: Outsider, request_id: str) -> Stream | None:
        return self.open.pop((host, request_id), None)

    def silent(self, now: datetime) -> list[tuple[Outsider, str]]:
        return [
            key for key, each in self.open.items() if now - each.heard_at >= self._longest_silence
        ]
