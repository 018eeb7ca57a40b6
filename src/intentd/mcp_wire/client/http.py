"""A provider behind a URL: streamable HTTP, where each request is a POST of its own."""

import asyncio
import functools
import ssl
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx2
import msgspec

from intentd.mcp_wire.client import headers as mirror
from intentd.mcp_wire.client import wire
from intentd.mcp_wire.client.credentials import Challenge, TokenSource
from intentd.mcp_wire.client.exchange import Exchange
from intentd.mcp_wire.client.wire import SIGN_IN, UpstreamError, excerpt, garbled, too_large
from intentd.mcp_wire.messages import Json, notification
from intentd.protocol.masks import CREDENTIAL

MAX_REDIRECTS = 3
MAX_NOTICES = 64
LINE_COST_BYTES = 32
NOTICE_SECONDS = 2.0
WATCH_AGAIN_SECONDS = 5.0

_SHORTEST_TOKEN = 8
_HEADERS = {
    "accept": "application/json, text/event-stream",
    # A small compressed body can unpack to any size before it is counted.
    "accept-encoding": "identity",
    "content-type": "application/json",
}
_NEVER_LEFT = (httpx2.ConnectError, httpx2.ProxyError)


@functools.cache
def tls_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def client_for(url: httpx2.URL, headers: dict[str, str]) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        headers=headers,
        verify=tls_context(),
        timeout=None,
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=8),
        # A proxy would take these names to mean itself.
        trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),
    )


@dataclass
class _Position:
    """Where a stream of events may be taken up again, and how soon."""

    last_event_id: str = ""
    pause_seconds: float = 1.0


class HttpLink:
    def __init__(
        self, exchange: Exchange, url: str, headers: dict[str, str], sign_in: TokenSource | None
    ) -> None:
        self._exchange, self._sign_in = exchange, sign_in
        try:
            self._url = httpx2.URL(url)
            if self._url.scheme not in ("http", "https") or not self._url.host:
                raise httpx2.InvalidURL(url)
            own = {name.strip().lower(): value.strip() for name, value in headers.items()}
            self._client = client_for(self._url, own | _HEADERS)
        except (httpx2.InvalidURL, ValueError):
            detail = "The provider needs a valid http:// or https:// URL, and headers in ASCII."
            raise UpstreamError("provider_unavailable", detail, False) from None
        self._session: dict[str, str] = {}
        self._input_schemas: dict[str, Any] = {}
        self._tokens_sent: list[bytes] = []
        self._requests: dict[int, asyncio.Task[None]] = {}
        self._notices: set[asyncio.Task[None]] = set()
        self._shutting: asyncio.Task[None] | None = None

    def send(self, message: Json) -> None:
        body = msgspec.json.encode(message)
        if "method" in message and "id" in message:
            task = self._requests[message["id"]] = self._exchange.spawn(self._ask(message, body))
            task.add_done_callback(lambda _: self._requests.pop(message["id"]))
        elif len(self._notices) < MAX_NOTICES:
            task = asyncio.create_task(self._tell("POST", body))
            self._notices.add(task)
            task.add_done_callback(self._notices.discard)

    def abandon(self, number: int) -> None:
        # Hanging up is the stateless revision's cancel. The older ones want to be told.
        if task := self._requests.get(number):
            task.cancel()
        if "mcp-protocol-version" in self._session:
            self.send(wire.cancellation(number))

    def recent_output(self) -> str:
        return ""

    def shut(self) -> None:
        self._shutting = asyncio.create_task(self._leave())

    async def wait_shut(self) -> None:
        if self._shutting:
            await asyncio.shield(self._shutting)

    async def finish_handshake(self, revision: str, *, watch: bool) -> None:
        self._session["mcp-protocol-version"] = revision
        initialized = notification("initialized")
        await self._tell("POST", msgspec.json.encode(initialized))
        if watch:
            self._exchange.spawn(self._watch())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._exchange.watching.wait(), NOTICE_SECONDS)

    def note_tools(self, tools: list[Json]) -> None:
        self._input_schemas = {str(tool.get("name")): tool.get("inputSchema") for tool in tools}

    def can_call(self, tool: Json) -> bool:
        has_handshake = "mcp-protocol-version" in self._session
        return has_handshake or mirror.has_valid_marks(tool.get("inputSchema"))

    async def _leave(self) -> None:
        await asyncio.gather(*self._notices, *self._requests.values(), return_exceptions=True)
        if "mcp-session-id" in self._session and not self._exchange.is_expired:
            await self._tell("DELETE")
        await self._client.aclose()

    async def _tell(self, verb: str, body: bytes | None = None) -> None:
        """Send a message that nobody waits for. A dead server shows in the next request."""
        with suppress(httpx2.HTTPError, TimeoutError, UpstreamError):
            async with asyncio.timeout(NOTICE_SECONDS), self._opened(verb, {}, body):
                pass

    @asynccontextmanager
    async def _opened(
        self, verb: str, headers: dict[str, str], body: bytes | None = None
    ) -> AsyncIterator[httpx2.Response]:
        """A request that was refused for its token has done nothing, so it may be sent again."""
        sign_in = self._sign_in
        token = await sign_in.token() if sign_in else None
        for may_renew in (True, False):
            if token and token.encode() not in self._tokens_sent:
                self._tokens_sent = [*self._tokens_sent[-3:], token.encode()]
            bearer = {"authorization": f"Bearer {token}"} if token else {}
            async with self._followed(verb, headers | bearer, body) as response:
                challenge = Challenge.of(response.status_code, response.headers)
                has_own_key = not token and "authorization" in self._client.headers
                if not (sign_in and challenge) or has_own_key:
                    yield response
                    return
            token = await sign_in.renewed(token, challenge, may_renew=may_renew)

    def _without_tokens(self, data: bytes) -> bytes:
        """A server may quote its caller's token, which has no shape that a check would know."""
        for token in self._tokens_sent:
            if len(token) >= _SHORTEST_TOKEN:
                data = data.replace(token, CREDENTIAL.encode())
        return data

    @asynccontextmanager
    async def _followed(
        self, verb: str, headers: dict[str, str], body: bytes | None
    ) -> AsyncIterator[httpx2.Response]:
        headers = self._session | headers
        request = self._client.build_request(verb, self._url, headers=headers, content=body)
        for redirects_left in reversed(range(MAX_REDIRECTS + 1)):
            async with aclosing(await self._client.send(request, stream=True)) as response:
                onward = response.next_request
                # Only the URL's own host was pinned, and only it may see the headers.
                if not (
                    redirects_left
                    and onward
                    and onward.method == verb
                    and (onward.url.scheme, onward.url.netloc)
                    == (self._url.scheme, self._url.netloc)
                ):
                    yield response
                    return
                request = onward

    async def _ask(self, request: Json, body: bytes) -> None:
        number, position = request["id"], _Position()
        stateless = wire.is_stateless(request)
        headers = mirror.mirrored(request, self._input_schemas) if stateless else {}
        try:
            try:
                async with self._opened("POST", headers, body) as response:
                    if request["method"] == "initialize" and "mcp-session-id" in response.headers:
                        self._session["mcp-session-id"] = response.headers["mcp-session-id"]
                    await self._read(response, number, position)
            except httpx2.HTTPError as error:
                if stateless or not position.last_event_id:
                    raise _broken(error) from None
            while not stateless and position.last_event_id and self._exchange.awaits(number):
                await self._resume(number, position)
            if self._exchange.awaits(number):
                raise UpstreamError("provider_crashed", "The provider hung up unanswered.", True)
        except UpstreamError as error:
            self._exchange.fail_one(number, error)

    async def _resume(self, number: int, position: _Position) -> None:
        """Ask for the rest of an answer. The call itself is not sent again."""
        await asyncio.sleep(position.pause_seconds)
        try:
            async with self._opened("GET", {"last-event-id": position.last_event_id}) as response:
                await self._read(response, number, position)
        except httpx2.HTTPError as error:
            raise _broken(error).with_sent(True) from None
        except UpstreamError as error:
            raise error.with_sent(True) from None

    async def _watch(self) -> None:
        """The stream on which a server with a session says that its tools have changed."""
        while True:
            with suppress(httpx2.HTTPError, UpstreamError):
                async with self._opened("GET", {}) as response:
                    if self._exchange.watching.is_set() and response.is_success:
                        self._exchange.on_list_changed()  # It may have, while we were away.
                    self._exchange.watching.set()
                    if not _is_event_stream(response):
                        return
                    await self._read_events(response, None, _Position())
            await asyncio.sleep(WATCH_AGAIN_SECONDS)

    async def _read(self, response: httpx2.Response, number: int, position: _Position) -> None:
        if _is_event_stream(response):
            await self._read_events(response, number, position)
            return
        status, said = response.status_code, await self._body(response)
        try:
            batch = wire.decoded(said)
        except UpstreamError:
            batch = []
        is_answered = any(each.get("id") == number for each in batch)
        # The specification says 404. Many servers say 400, in an error that answers no request.
        is_unknown = status == 404 or (status == 400 and not is_answered)
        if is_unknown and "mcp-session-id" in response.request.headers:
            self._exchange.is_expired = True
            detail = "The provider has forgotten its session with the broker."
            raise wire.SessionExpired("provider_unavailable", detail, False, excerpt(said))
        if not response.is_success and (
            status in (401, 403) or not any("error" in each for each in batch)
        ):
            raise _refused(status, said)
        if status == 405 and not is_answered:
            raise _refused(status, said)
        if not batch:
            raise garbled(said)
        if len(batch) == 1 and "method" not in batch[0]:
            batch[0]["id"] = number  # an error may have no id, and still answers this POST
        await self._exchange.receive(batch, len(said), number)

    async def _body(self, response: httpx2.Response) -> bytes:
        return self._without_tokens(await bounded_body(response, self._exchange.max_bytes))

    async def _read_events(
        self, response: httpx2.Response, number: int | None, position: _Position
    ) -> None:
        exchange = self._exchange
        if response.headers.get("content-encoding", "identity") != "identity":
            raise garbled(b"")
        response.stream = metered = _Metered(response, exchange)
        events = httpx2.EventSource(response, exchange.max_bytes + len("data: "))
        try:
            async with asyncio.timeout(None) as linger:
                async for event in events:
                    metered.idle_bytes = 0
                    await self._take(event, number, position)
                    # Only a stream that is read to its end leaves the connection for the next call.
                    if number is not None and not exchange.awaits(number) and not linger.when():
                        linger.reschedule(asyncio.get_running_loop().time() + NOTICE_SECONDS)
        except TimeoutError:
            pass
        except httpx2.SSEError:
            raise too_large(exchange.max_bytes) from None

    async def _take(
        self, event: httpx2.ServerSentEvent, number: int | None, position: _Position
    ) -> None:
        if event.id.isascii():
            position.last_event_id = event.id
        if event.retry is not None:
            position.pause_seconds = min(max(event.retry, 50), 30_000) / 1000
        data = self._without_tokens(event.data.encode())
        if data and event.event == "message":
            await self._exchange.receive(wire.decoded(data), len(data), number)
        else:
            await self._exchange.count_chatter(len(data))


class SseLink(HttpLink):
    """The transport of 2024-11-05: one stream has all the answers, and names where to POST."""

    async def connect(self) -> None:
        self._is_named: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._exchange.spawn(self._listen())
        await self._is_named

    async def finish_handshake(self, revision: str, *, watch: bool) -> None:
        await super().finish_handshake(revision, watch=False)

    async def _listen(self) -> None:
        ending = UpstreamError("provider_crashed", "The provider closed its stream.", True)
        try:
            async with self._opened("GET", {"accept": "text/event-stream"}) as response:
                if not _is_event_stream(response):
                    raise _refused(response.status_code, await self._body(response))
                await self._read_events(response, None, _Position())
        except httpx2.HTTPError as error:
            ending = _broken(error)
        except UpstreamError as error:
            ending = error
        if not self._is_named.done():
            self._is_named.set_exception(ending)
        raise ending

    async def _take(
        self, event: httpx2.ServerSentEvent, number: int | None, position: _Position
    ) -> None:
        if event.event != "endpoint" or self._is_named.done():
            return await super()._take(event, number, position)
        try:
            named = self._url.join(event.data.strip())
        except httpx2.InvalidURL:
            raise garbled(event.data.encode()) from None
        if (named.scheme, named.netloc) != (self._url.scheme, self._url.netloc):
            detail = "The provider wants its messages sent to another host."
            raise UpstreamError("provider_unavailable", detail, False)
        self._url = named
        return self._is_named.set_result(None)

    async def _ask(self, request: Json, body: bytes) -> None:
        try:
            async with self._opened("POST", {}, body) as response:
                if not response.is_success:
                    raise _refused(response.status_code, await self._body(response))
        except httpx2.HTTPError as error:
            self._exchange.fail_one(request["id"], _broken(error))
        except UpstreamError as error:
            self._exchange.fail_one(request["id"], error)


async def bounded_body(response: httpx2.Response, max_bytes: int) -> bytes:
    body = bytearray()
    async for data in response.aiter_raw():
        body += data
        if len(body) > max_bytes:
            raise too_large(max_bytes)
    return bytes(body)


class _Metered(httpx2.AsyncByteStream):
    """Counts comments and blank lines, which never come out of the stream as an event."""

    def __init__(self, response: httpx2.Response, exchange: Exchange) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self.idle_bytes = 0
        self._stream = response.stream
        self._exchange = exchange

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for data in self._stream:
            over = self.idle_bytes > 2 * self._exchange.max_bytes
            self.idle_bytes += len(data)
            lines_cost = LINE_COST_BYTES * data.count(b"\n")
            await self._exchange.count_chatter(len(data) if over else 0, lines_cost)
            yield data

    async def aclose(self) -> None:
        await self._stream.aclose()


def _is_event_stream(response: httpx2.Response) -> bool:
    kind: str = response.headers.get("content-type", "").partition(";")[0]
    return response.is_success and kind.strip().lower() == "text/event-stream"


def _broken(error: httpx2.HTTPError) -> UpstreamError:
    if isinstance(error, httpx2.LocalProtocolError):
        # Its text would quote the header, which may be a credential.
        detail = "One of the provider's headers cannot be sent over HTTP."
        return UpstreamError("provider_unavailable", detail, False)
    if isinstance(error, _NEVER_LEFT):
        detail = "Cannot connect to the provider."
        return UpstreamError("provider_unavailable", detail, False, str(error))
    return UpstreamError("provider_crashed", "The provider's connection broke.", True, str(error))


def _refused(status: int, body: bytes) -> UpstreamError:
    detail = f"The provider answered with HTTP status {status}."
    if status == 401:
        detail += " Check the credentials in its headers, or sign in."
        return UpstreamError("provider_unavailable", detail, False, excerpt(body), need=SIGN_IN)
    if status == 403:
        detail += " Check the credentials in its headers."
    elif status < 400:
        detail += " Add it by the URL that it redirects to."
    elif status in (400, 404, 405):
        return wire.NotStreamable("provider_unavailable", detail, False, excerpt(body))
    # After a 303, as after a 500, the server may have done the work.
    return UpstreamError("provider_unavailable", detail, not 400 <= status < 500, excerpt(body))
