"""The part of ntfy's HTTP API that a phone needs."""

import asyncio
import importlib
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import Struct

if TYPE_CHECKING:
    import httpx2

T = TypeVar("T")

MOST_BUTTONS = 3
# That of the public server, for one that does not state its own.
USUAL_DAILY_MESSAGES = 250

_ANSWER_SECONDS = 10
# A server sends a keepalive every 45 seconds.
_SILENCE_SECONDS = 120
_LONGEST_REPLY_BYTES = 64 * 1024
_DENIED = (401, 403)
_STATUS_WORDS = {
    **dict.fromkeys(_DENIED, "the server wants a token that may read and write the topics itd_*"),
    429: "the server's quota is used up",
}


class NtfyError(Exception):
    """Its words never have a topic or a token, or anything that the server wrote."""

    def __init__(self, cause: str, status: int | None = None, *, may_have_arrived: bool = False):
        super().__init__(cause)
        self.status, self.may_have_arrived = status, may_have_arrived


class Event(Struct):
    id: str
    event: str
    message: str = ""


class _Limits(Struct):
    messages: int


class _Account(Struct):
    limits: _Limits


def bearer(token: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"} if token else {}


class Ntfy:
    """It follows no redirect, so it calls only the server that was allowed."""

    def __init__(self, client: "httpx2.AsyncClient", token: str | None) -> None:
        self._client, self._headers = client, bearer(token)

    async def publish(self, message: dict[str, Any]) -> None:
        reply = await self._request("POST", "/", self._headers, msgspec.json.encode(message))
        if _decoded(reply, Event) is None:
            raise NtfyError("the server does not answer as ntfy does")

    async def delete(self, topic: str, sequence_id: str) -> None:
        await self._request("DELETE", f"/{topic}/{sequence_id}", self._headers)

    async def daily_messages(self) -> int:
        try:
            account = _decoded(await self._request("GET", "/v1/account", self._headers), _Account)
        except NtfyError:
            account = None
        return max(account.limits.messages if account else 0, 0) or USUAL_DAILY_MESSAGES

    async def require_read(self, topic: str) -> None:
        await self._request("GET", f"/{topic}/json?poll=1", self._headers)

    async def lets_strangers_read(self, topic: str) -> bool:
        return await self._lets_strangers("GET", f"/{topic}/json?poll=1")

    async def lets_strangers_write(self, topic: str) -> bool:
        return await self._lets_strangers("POST", f"/{topic}")

    async def listen(self, topic: str, since: str) -> AsyncGenerator[Event, None]:
        """From the message after the id `since`, or `all` that the server still has."""
        query = {"since": since}
        async with self._stream(
            "GET", f"/{topic}/json", params=query, headers=self._headers, timeout=_SILENCE_SECONDS
        ) as reply:
            rest = b""
            async for chunk in reply.aiter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                rest = rest[:_LONGEST_REPLY_BYTES]
                for line in lines:
                    if event := _decoded(line, Event):
                        yield event

    async def _lets_strangers(self, method: str, path: str) -> bool:
        try:
            await self._request(method, path, {})
        except NtfyError as error:
            if error.status not in _DENIED:
                raise
            return False
        return True

    async def _request(
        self, method: str, path: str, headers: dict[str, str], body: bytes | None = None
    ) -> bytes:
        received = b""
        try:
            async with (
                asyncio.timeout(_ANSWER_SECONDS),
                self._stream(method, path, headers=headers, content=body) as reply,
            ):
                async for chunk in reply.aiter_bytes():
                    if len(received := received + chunk) > _LONGEST_REPLY_BYTES:
                        break
        except TimeoutError:
            raise NtfyError("the server does not answer", may_have_arrived=True) from None
        return received

    @asynccontextmanager
    async def _stream(
        self, method: str, path: str, **options: Any
    ) -> AsyncIterator["httpx2.Response"]:
        import httpx2

        try:
            async with self._client.stream(method, path, **options) as reply:
                if not reply.is_success:
                    status = reply.status_code
                    words = _STATUS_WORDS.get(status, f"the server answers with status {status}")
                    raise NtfyError(words, status)
                yield reply
        except httpx2.ConnectError as error:
            is_tls = "CERTIFICATE" in str(error)
            cause = "the server's certificate is not trusted" if is_tls else None
            raise NtfyError(cause or "the server cannot be reached") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = f"the connection to the server failed ({type(error).__name__})"
            raise NtfyError(cause, may_have_arrived=True) from None


def _decoded(raw: bytes, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(raw, type=shape)
    except (msgspec.DecodeError, ValueError):
        return None


@asynccontextmanager
async def connected(server: str, token: str | None) -> AsyncIterator[Ntfy]:
    # Both take long enough to hold up the broker's requests.
    await asyncio.to_thread(importlib.import_module, "httpx2")
    import httpx2

    client = await asyncio.to_thread(httpx2.AsyncClient, base_url=server, timeout=None)
    async with client:
        yield Ntfy(client, token)
