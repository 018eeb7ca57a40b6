"""One connection to one provider: agreeing on a revision, listing what it offers, calling it."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from intentd.mcp_wire.client import wire
from intentd.mcp_wire.client.calling import Calling, Terms
from intentd.mcp_wire.client.credentials import TokenSource
from intentd.mcp_wire.client.exchange import Exchange
from intentd.mcp_wire.client.stdio import StdioLink
from intentd.mcp_wire.client.wire import UpstreamError
from intentd.mcp_wire.messages import STATELESS, UNKNOWN_METHOD, WITH_HANDSHAKE, Json, notification
from intentd.protocol.intents import Seconds

MAX_PAGES = 1000
MAX_CATALOG_BYTES = 16 << 20
SUBSCRIBE_SECONDS = 2.0
SUBSCRIBE_AGAIN_SECONDS = 5.0
ROOTS_SECONDS = 1.0
# A server takes up its roots a moment after it has them, and does not say when.
SETTLE_SECONDS = 0.1

# The capability under which each list comes, and the request for it.
_LISTS = {
    "tools": ("tools", "tools/list"),
    "prompts": ("prompts", "prompts/list"),
    "resources": ("resources", "resources/list"),
    "resourceTemplates": ("resources", "resources/templates/list"),
}


class Described(NamedTuple):
    tools: list[Json]
    instructions: str | None


class Launch(msgspec.Struct, frozen=True):
    """A `command` with its `env` and perhaps a fixed `folder`, or a `url` with its `headers`.

    Each time limit replaces the `gateway` setting of the same name. `borrowed` names variables
    whose values are not stored, and come from whoever calls.
    """

    command: list[str] | None = None
    url: str | None = None
    env: dict[str, str] = {}
    borrowed: list[str] = []
    headers: dict[str, str] = {}
    folder: str | None = None
    start_seconds: Seconds | None = None
    quiet_seconds: Seconds | None = None
    call_seconds: Seconds | None = None


class Upstream:
    """Every failure is an `UpstreamError`. Afterwards `closed` says whether to open another."""

    def __init__(self, exchange: Exchange, answer_seconds: float) -> None:
        self.revision = ""
        self.subscribed: dict[str, asyncio.Task[None] | None] = {}
        self._task_tools: set[object] = set()
        self._log_level: str | None = None
        self._exchange = exchange
        self._answer_seconds = answer_seconds
        self._greeting: Json = {}

    @classmethod
    async def open(
        cls,
        launch: Launch,
        folder: Path,
        *,
        max_bytes: int,
        answer_seconds: float,
        on_list_changed: Callable[[], None],
        capabilities: Json | None = None,
        roots: list[Json] | None = None,
        sign_in: TokenSource | None = None,
        on_notice: Callable[[str, Json], None] | None = None,
    ) -> Self:
        """A command runs in `folder`, unless the launch has its own.

        `answer_seconds` is the time allowed for this, and for each list. `capabilities` say what
        the server may ask. `on_notice` gets the notifications that belong to no request.
        """

        async def over(transport: str) -> Self:
            exchange = Exchange(max_bytes, on_list_changed, capabilities or {})
            exchange.roots, exchange.on_notice = roots or [], on_notice or exchange.on_notice
            connect = await _link(exchange, transport, launch, folder, sign_in)
            upstream = cls(exchange, answer_seconds)
            try:
                if connect and transport == "stdio":
                    await connect()
                async with upstream._in_time():
                    if connect and transport == "sse":
                        await connect()
                    await upstream._agree(stateless_first=transport == "http")
            except BaseException:
                await upstream.close()
                raise
            return upstream

        try:
            return await over("stdio" if launch.command else "http")
        except wire.NotStreamable as refusal:
            try:
                return await over("sse")
            except UpstreamError as error:
                raise (error if error.need else refusal) from None

    @property
    def closed(self) -> bool:
        return self._exchange.failure is not None or self._exchange.is_expired

    @property
    def has_asked_for_roots(self) -> bool:
        return self._exchange.roots_given_at is not None

    @property
    def serves(self) -> Json:
        """The capabilities that the server has declared."""
        declared = self._greeting.get("capabilities")
        return declared if isinstance(declared, dict) else {}

    @property
    def need(self) -> str | None:
        """The first capability that the server has wanted, and was not offered."""
        return self._exchange.need

    async def close(self) -> None:
        """Returns when its processes are gone. Calls that are under way fail."""
        detail = "The connection to the provider was closed."
        self._exchange.fail(UpstreamError("provider_unavailable", detail, True))
        await self._exchange.link.wait_shut()

    async def describe(self, pinned: Collection[str] = ()) -> Described:
        """Its tools and its instructions, as it gives them now.

        A tool that the transport cannot call as described is left out, unless it is `pinned`.
        """
        # With a handshake, the instructions are said once and last as long as the connection.
        if self.revision == STATELESS:
            async with self._in_time():
                self._greeting = await self._result("server/discover", {})
        tools = await self.listed("tools")
        instructions = self._greeting.get("instructions")
        if not isinstance(instructions, str | None):
            raise _undiscoverable("The provider's instructions are not text.")
        self._task_tools = {
            str(tool.get("name"))
            for tool in tools
            if tool.get("execution") == {"taskSupport": "required"}
        }
        link = self._exchange.link
        link.note_tools(tools)
        kept = [each for each in tools if str(each.get("name")) in pinned or link.can_call(each)]
        return Described(kept, instructions)

    async def listed(self, key: str, *, most_pages: int | None = None) -> list[Json]:
        """Its `tools`, `prompts`, `resources` or `resourceTemplates`."""
        capability, method = _LISTS[key]
        # Some servers have tools and do not say so.
        if capability not in self.serves and key != "tools":
            return []
        async with self._in_time():
            return await self._pages(key, method, most_pages)

    async def call(self, tool: str, arguments: Json, terms: Terms) -> Json:
        params: Json = {"name": tool, "arguments": arguments}
        if tool in self._task_tools and self.revision != STATELESS:
            params["task"] = {"ttl": int(terms.longest_seconds * 1000)}
        return await self.request("tools/call", params, terms)

    async def request(self, method: str, params: Json, terms: Terms) -> Json:
        """A caller's request. If the server answers with an error, the result stands for that."""
        is_stateless = self.revision == STATELESS
        if is_stateless and method in ("resources/subscribe", "resources/unsubscribe"):
            await self._listen_to(params["uri"], is_wanted=method == "resources/subscribe")
            return {}
        if not is_stateless and terms.log_level not in (None, self._log_level):
            self._log_level = terms.log_level
            if "logging" in self.serves:
                async with self._in_time():
                    await self._exchange.ask("logging/setLevel", {"level": terms.log_level})
        result = await Calling(self._exchange, terms, is_stateless=is_stateless).run(method, params)
        if method == "resources/subscribe" and not result.get("isError"):
            self.subscribed[params["uri"]] = None
        elif method == "resources/unsubscribe":
            self.subscribed.pop(params["uri"], None)
        return result

    async def give_roots(self, roots: list[Json] | None) -> None:
        """Returns once a server that asks for its roots has had these. None leaves them be."""
        exchange = self._exchange
        if "roots" not in exchange.capabilities or self.revision == STATELESS:
            return
        if roots is not None and roots != exchange.roots:
            exchange.roots = roots
            exchange.roots_given.clear()
            exchange.link.send(notification("roots/list_changed"))
            if exchange.roots_given_at:
                with suppress(TimeoutError):
                    await asyncio.wait_for(exchange.roots_given.wait(), ROOTS_SECONDS)
        settled_at = (exchange.roots_given_at or 0) + SETTLE_SECONDS
        if (left := settled_at - asyncio.get_running_loop().time()) > 0:
            await asyncio.sleep(left)

    @asynccontextmanager
    async def _in_time(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._answer_seconds):
                yield
        except TimeoutError:
            detail = f"The provider did not answer within {self._answer_seconds:g} s."
            raise self._exchange.timeout(detail).with_sent(False) from None
        except UpstreamError as error:
            raise error.with_sent(False) from None

    async def _agree(self, stateless_first: bool) -> None:
        # A URL is best used without a session, which could expire. A process is asked the old way
        # first, because many exit or fall silent at any other first request.
        untried = [STATELESS, WITH_HANDSHAKE[0]][:: 1 if stateless_first else -1]
        refusal: UpstreamError | None = None
        has_named_revisions = False
        while untried:
            self.revision = revision = untried.pop(0)
            try:
                answer = await self._greet()
                supported = wire.supported_revisions(answer)
                if supported is None or has_named_revisions:
                    return await self._take_greeting(answer)
                # The server has understood, so there is nothing left to guess.
                has_named_revisions = True
                untried = [each for each in (STATELESS, *WITH_HANDSHAKE) if each in supported][:1]
                refusal = _no_common_revision(supported)
            except UpstreamError as error:
                if self.closed or error.need:
                    raise
                # An older server's answer to `server/discover` says only that it lacks the method.
                if revision != STATELESS or has_named_revisions or refusal is None:
                    refusal = error
        assert refusal
        raise refusal

    async def _greet(self) -> Json:
        if self.revision == STATELESS:
            return await self._exchange.ask("server/discover", self._stamped({}))
        hello = wire.hello(self.revision, self._exchange.capabilities)
        return await self._exchange.ask("initialize", hello)

    async def _take_greeting(self, answer: Json) -> None:
        if self.revision != STATELESS:
            self._greeting = _result_in("initialize", answer)
            revision = self._greeting.get("protocolVersion")
            if revision not in WITH_HANDSHAKE:
                raise _no_common_revision(revision)
            self.revision = revision
            # Over HTTP, a server's own requests come on the same stream as its announcements.
            watch = bool(self._announced() or self._exchange.capabilities) or any(
                each in self.serves for each in ("resources", "logging")
            )
            return await self._exchange.link.finish_handshake(revision, watch=watch)
        self._greeting = _result_in("server/discover", answer)
        offered = self._greeting.get("supportedVersions")
        if not isinstance(offered, list) or STATELESS not in offered:
            raise _no_common_revision(offered)
        if announced := self._announced():
            await self._begin_listening(announced)
        return None

    def _announced(self) -> Json:
        """The lists whose changes the server tells of, as the filter of a subscription."""
        return {
            f"{kind}ListChanged": True
            for kind in ("tools", "prompts", "resources")
            if isinstance(declared := self.serves.get(kind), dict) and declared.get("listChanged")
        }

    async def _listen_to(self, uri: str, *, is_wanted: bool) -> None:
        if is_wanted and uri not in self.subscribed:
            self.subscribed[uri] = None
            self.subscribed[uri] = await self._begin_listening({"resourceSubscriptions": [uri]})
        elif not is_wanted and (listening := self.subscribed.pop(uri, None)):
            listening.cancel()

    async def _begin_listening(self, wanted: Json) -> asyncio.Task[None]:
        self._exchange.watching.clear()
        listening = self._exchange.spawn(self._listen(wanted))
        with suppress(TimeoutError):
            await asyncio.wait_for(self._exchange.watching.wait(), SUBSCRIBE_SECONDS)
        return listening

    async def _listen(self, wanted: Json) -> None:
        params = self._stamped({"notifications": wanted})
        while True:
            with suppress(UpstreamError):
                if "error" in await self._exchange.ask("subscriptions/listen", params):
                    self._exchange.watching.set()
                    return
            await asyncio.sleep(SUBSCRIBE_AGAIN_SECONDS)

    async def _pages(self, key: str, method: str, most_pages: int | None) -> list[Json]:
        found: list[Json] = []
        cursors: set[str] = set()
        params: Json = {}
        size_bytes = 0
        while len(cursors) < MAX_PAGES and size_bytes <= MAX_CATALOG_BYTES:
            answer = await self._exchange.ask(method, self._stamped(params))
            # An empty cursor is a cursor. But some servers end their list with one, and when they
            # are sent it they refuse it or begin again.
            may_be_over = params.get("cursor") == ""
            if "error" in answer and (may_be_over or self._lacks(key, answer)):
                return found
            page = _result_in(method, answer)
            listed, cursor = page.get(key), page.get("nextCursor")
            if not (
                isinstance(listed, list)
                and all(isinstance(each, dict) for each in listed)
                and isinstance(cursor, str | None)
            ):
                raise _undiscoverable(f"The provider's list of {key} is malformed.")
            if may_be_over and listed == found[: len(listed)] and (listed or cursor == ""):
                return found
            found += listed
            if cursor is None or len(cursors) + 1 == most_pages or (may_be_over and cursor == ""):
                return found
            if cursor in cursors:
                raise _undiscoverable(f"The provider's list of {key} repeats a cursor.")
            cursors.add(cursor)
            params = {"cursor": cursor}
            size_bytes += len(msgspec.json.encode(page))
        raise _undiscoverable(
            f"The provider's list of {key} goes on past {MAX_PAGES:,} pages "
            f"or {MAX_CATALOG_BYTES:,} bytes."
        )

    def _lacks(self, key: str, answer: Json) -> bool:
        """Many servers declare resources and have no templates. Some have no tools."""
        error = answer["error"]
        is_unknown = isinstance(error, dict) and error.get("code") == UNKNOWN_METHOD
        return is_unknown and (key != "tools" or "tools" not in self.serves)

    async def _result(self, method: str, params: Json) -> Json:
        return _result_in(method, await self._exchange.ask(method, self._stamped(params)))

    def _stamped(self, params: Json) -> Json:
        if self.revision != STATELESS:
            return params
        return params | {"_meta": wire.stateless_meta(self._exchange.capabilities)}


async def _link(
    exchange: Exchange, transport: str, launch: Launch, folder: Path, sign_in: TokenSource | None
) -> Callable[[], Awaitable[None]] | None:
    """Give the exchange its link. Returns the step that connects it, if it has one."""
    if launch.command:
        # Servers written for Claude Code find their project in this variable.
        env = {"CLAUDE_PROJECT_DIR": str(folder)} | launch.env
        exchange.link = stdio = StdioLink(
            exchange, launch.command, env, folder / (launch.folder or "")
        )
        return stdio.connect
    await asyncio.to_thread(_load_http)
    from intentd.mcp_wire.client.http import HttpLink, SseLink

    if transport == "sse":
        exchange.link = sse = SseLink(exchange, launch.url or "", launch.headers, sign_in)
        return sse.connect
    exchange.link = HttpLink(exchange, launch.url or "", launch.headers, sign_in)
    return None


def _result_in(method: str, answer: Json) -> Json:
    if not isinstance(result := answer.get("result"), dict):
        raise _undiscoverable(f"The provider refused {method}.", wire.error_text(answer))
    return result


def _load_http() -> None:
    """The HTTP library and the certificates take too long to load on the broker's loop."""
    importlib.import_module("httpcore2")
    importlib.import_module("intentd.mcp_wire.client.http").tls_context()


def _undiscoverable(detail: str, said: str = "") -> UpstreamError:
    return UpstreamError("discovery_failed", detail, False, said)


def _no_common_revision(offered: object) -> UpstreamError:
    return _undiscoverable(
        "The provider speaks no revision of MCP that intentd does.", str(offered)
    )
