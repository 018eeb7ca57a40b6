"""A provider behind a URL: streamable HTTP, where each request is a POST of its own."""

import asyncio
import base64
import functools
import re
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx2
import msgspec

from intentd.mcp_wire.client import wire
from intentd.mcp_wire.client.exchange import Exchange
from intentd.mcp_wire.client.wire import SIGN_IN, UpstreamError, excerpt, garbled, too_large
from intentd.mcp_wire.messages import STATELESS, Json, notification

MAX_REDIRECTS = 3
MAX_NOTICES = 64
LINE_COST_BYTES = 32
NOTICE_SECONDS = 2.0
WATCH_AGAIN_SECONDS = 5.0

_HEADERS = {
    "accept": "application/json, text/event-stream",
    # A small compressed body can unpack to any size before it is counted.
    "accept-encoding": "identity",
    "content-type": "application/json",
}
_NEVER_LEFT = (httpx2.ConnectError, httpx2.ProxyError)

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@functools.cache
def tls_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


@dataclass
class _Position:
    """Where a stream of events may be taken up again, and how soon."""

    last_event_id: str = ""
    pause_seconds: float = 1.0


class HttpLink:
    def __init__(self, exchange: Exchange, url: str, headers: dict[str, str]) -> None:
        self._exchange = exchange
        try:
            self._url = httpx2.URL(url)
            if self._url.scheme not in ("http", "https") or not self._url.host:
                raise httpx2.InvalidURL(url)
            self._client = httpx2.AsyncClient(
                headers={name.strip().lower(): v.strip() for name, v in headers.items()} | _HEADERS,
                verify=tls_context(),
                timeout=None,
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=8),
                # A proxy would take these names to mean itself.
                trust_env=self._url.host not in ("localhost", "127.0.0.1", "::1"),
            )
        except (httpx2.InvalidURL, ValueError):
            detail = "The provider needs a valid http:// or https:// URL, and headers in ASCII."
            raise UpstreamError("provider_unavailable", detail, False) from None
        self._session: dict[str, str] = {}
        self._input_schemas: dict[str, Any] = {}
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

    async def _leave(self) -> None:
        await asyncio.gather(*self._notices, *self._requests.values(), return_exceptions=True)
        if "mcp-session-id" in self._session:
            await self._tell("DELETE")
        await self._client.aclose()

    async def _tell(self, verb: str, body: bytes | None = None) -> None:
        """Send a message that nobody waits for. A dead server shows in the next request."""
        with suppress(httpx2.HTTPError, TimeoutError):
            async with asyncio.timeout(NOTICE_SECONDS), self._opened(verb, {}, body):
                pass

    @asynccontextmanager
    async def _opened(
        self, verb: str, headers: dict[str, str], body: bytes | None = None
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
        headers = _mirrored_headers(request, self._input_schemas) if stateless else {}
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
        body = bytearray()
        async for data in response.aiter_raw():
            body += data
            if len(body) > self._exchange.max_bytes:
                raise too_large(self._exchange.max_bytes)
        status, said = response.status_code, bytes(body)
        if status in (400, 404) and "mcp-session-id" in response.request.headers:
            detail = "The provider has forgotten its session with the broker."
            lost = UpstreamError("provider_unavailable", detail, False, excerpt(said))
            self._exchange.fail_one(number, lost.with_sent(response.request.method == "GET"))
            self._exchange.fail(lost)
            return
        try:
            answer = wire.decoded(said)
        except UpstreamError:
            raise (garbled(said) if response.is_success else _refused(status, said)) from None
        if not response.is_success and (status in (401, 403) or "error" not in answer):
            raise _refused(status, said)
        # An error may have no id, and still answers this POST.
        await self._exchange.receive(answer | {"id": number}, len(said))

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
                    await self._take(event, position)
                    # Only a stream that is read to its end leaves the connection for the next call.
                    if number is not None and not exchange.awaits(number) and not linger.when():
                        linger.reschedule(asyncio.get_running_loop().time() + NOTICE_SECONDS)
        except TimeoutError:
            pass
        except httpx2.SSEError:
            raise too_large(exchange.max_bytes) from None

    async def _take(self, event: httpx2.ServerSentEvent, position: _Position) -> None:
        if event.id.isascii():
            position.last_event_id = event.id
        if event.retry is not None:
            position.pause_seconds = min(max(event.retry, 50), 30_000) / 1000
        data = event.data.encode()
        if data and event.event == "message":
            await self._exchange.receive(wire.decoded(data), len(data))
        else:
            await self._exchange.count_chatter(len(data))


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
        detail += " Check the credentials in its headers: the gateway cannot sign in with OAuth."
        return UpstreamError("provider_unavailable", detail, False, excerpt(body), need=SIGN_IN)
    if status == 403:
        detail += " Check the credentials in its headers."
    elif status < 400:
        detail += " Add it by the URL that it redirects to."
    # After a 303, as after a 500, the server may have done the work.
    return UpstreamError("provider_unavailable", detail, not 400 <= status < 500, excerpt(body))


def _mirrored_headers(request: Json, input_schemas: dict[str, Any]) -> dict[str, str]:
    """The stateless revision repeats parts of a request in headers, for proxies to route by."""
    headers = {"mcp-protocol-version": STATELESS, "mcp-method": request["method"]}
    if request["method"] == "tools/call":
        name, arguments = request["params"]["name"], request["params"]["arguments"]
        headers["mcp-name"] = _header_value(name)
        headers.update(_marked_arguments(input_schemas.get(name), arguments))
    return headers


def _marked_arguments(schema: object, value: object) -> Iterator[tuple[str, str]]:
    match schema, value:
        case {"properties": dict(properties)}, dict(members):
            for name, member in members.items():
                yield from _marked_arguments(properties.get(name), member)
        case {"x-mcp-header": str(token)}, str() | int() | float() if _TOKEN.fullmatch(token):
            text = str(value).lower() if isinstance(value, bool) else str(value)
            yield f"mcp-param-{token}", _header_value(text)


def _header_value(text: str) -> str:
    looks_wrapped = text.startswith("=?base64?") and text.endswith("?=")
    if text.isascii() and text.isprintable() and text == text.strip() and not looks_wrapped:
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="
