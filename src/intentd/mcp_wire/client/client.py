"""One connection to one provider: agreeing on a revision, listing its tools, calling them."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Self

import msgspec

from intentd.mcp_wire.client import wire
from intentd.mcp_wire.client.exchange import Exchange
from intentd.mcp_wire.client.stdio import StdioLink
from intentd.mcp_wire.client.wire import UpstreamError
from intentd.mcp_wire.messages import STATELESS, WITH_HANDSHAKE, Json
from intentd.protocol.intents import Seconds

MAX_PAGES = 1000
MAX_CATALOG_BYTES = 16 << 20
SUBSCRIBE_SECONDS = 2.0
SUBSCRIBE_AGAIN_SECONDS = 5.0

# A capability, the request that lists it, and the list's key in the answer.
_EXTRAS = (
    ("resources", "resources/list", "resources"),
    ("resources", "resources/templates/list", "resourceTemplates"),
    ("prompts", "prompts/list", "prompts"),
)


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

    def __init__(self, exchange: Exchange, answer_seconds: float, capabilities: Json) -> None:
        self.revision = ""
        self._capabilities = capabilities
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
    ) -> Self:
        """A command runs in `folder`, unless the launch has its own.

        `answer_seconds` is the time allowed for this, and for each `describe`. `capabilities` are
        claimed only to learn whether the server would use them: its requests are refused.
        """
        exchange = Exchange(max_bytes, on_list_changed)
        if launch.command:
            # Servers written for Claude Code find their project in this variable.
            env = {"CLAUDE_PROJECT_DIR": str(folder)} | launch.env
            exchange.link = StdioLink(exchange, launch.command, env, folder / (launch.folder or ""))
        else:
            await asyncio.to_thread(_load_http)
            from intentd.mcp_wire.client.http import HttpLink

            exchange.link = HttpLink(exchange, launch.url or "", launch.headers)
        upstream = cls(exchange, answer_seconds, capabilities or {})
        try:
            if isinstance(exchange.link, StdioLink):
                await exchange.link.connect()
            async with upstream._in_time():
                await upstream._agree(stateless_first=not launch.command)
        except BaseException:
            await upstream.close()
            raise
        return upstream

    @property
    def closed(self) -> bool:
        return self._exchange.failure is not None

    @property
    def need(self) -> str | None:
        """The first thing that the server has asked of us, and was refused."""
        return self._exchange.need

    async def close(self) -> None:
        """Returns when its processes are gone. Calls that are under way fail."""
        detail = "The connection to the provider was closed."
        self._exchange.fail(UpstreamError("provider_unavailable", detail, True))
        await self._exchange.link.wait_shut()

    async def describe(self) -> tuple[list[Json], str | None]:
        """Its tools and its instructions, as it gives them now."""
        async with self._in_time():
            # With a handshake, the instructions are said once and last as long as the connection.
            if self.revision == STATELESS:
                self._greeting = await self._result("server/discover", {})
            tools = await self._list_tools()
        instructions = self._greeting.get("instructions")
        if not isinstance(instructions, str | None):
            raise _undiscoverable("The provider's instructions are not text.")
        self._exchange.link.note_tools(tools)
        return tools, instructions

    async def extras(self) -> list[str]:
        """What it serves besides tools. Many servers declare kinds of which they have none."""
        declared = self._greeting.get("capabilities")
        found = []
        for kind, method, key in _EXTRAS:
            if isinstance(declared, dict) and kind in declared and kind not in found:
                async with self._in_time():
                    answer = await self._exchange.ask(method, self._stamped({}))
                page = answer.get("result")
                if isinstance(page, dict) and (page.get(key) or page.get("nextCursor")):
                    found.append(kind)
        match declared:
            case {"experimental": {"claude/channel": _}}:
                found.append("channel messages")
        return found

    async def call(
        self,
        tool: str,
        arguments: Json,
        *,
        quiet_seconds: float,
        longest_seconds: float,
        on_progress: Callable[[Json], None],
    ) -> Json:
        """`on_progress` gets each report without its token. If it raises, so does the call."""
        params = self._stamped({"name": tool, "arguments": arguments})
        answer = await self._exchange.ask(
            "tools/call", params, quiet_seconds, longest_seconds, on_progress
        )
        return wire.tool_result(answer)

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
        ways = [self._discover, self._shake_hands]
        refusals = {}
        for way in ways if stateless_first else reversed(ways):
            try:
                return await way()
            except UpstreamError as error:
                if self.closed or error.need:
                    raise
                refusals[way] = error
        # An older server's answer to the other says only that it has no such method.
        raise refusals[self._shake_hands]

    async def _shake_hands(self) -> None:
        self.revision = WITH_HANDSHAKE[0]
        self._greeting = await self._result("initialize", wire.hello(self._capabilities))
        revision = self._greeting.get("protocolVersion")
        if revision not in WITH_HANDSHAKE:
            raise _no_common_revision(revision)
        self.revision = revision
        # Over HTTP, a server's own requests come on the same stream as its announcements.
        watch = self._announces_changes() or bool(self._capabilities)
        await self._exchange.link.finish_handshake(revision, watch=watch)

    async def _discover(self) -> None:
        self.revision = STATELESS
        self._greeting = await self._result("server/discover", {})
        offered = self._greeting.get("supportedVersions")
        if not isinstance(offered, list) or STATELESS not in offered:
            raise _no_common_revision(offered)
        if self._announces_changes():
            self._exchange.spawn(self._subscribe())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._exchange.watching.wait(), SUBSCRIBE_SECONDS)

    def _announces_changes(self) -> bool:
        match self._greeting:
            case {"capabilities": {"tools": {"listChanged": True}}}:
                return True
        return False

    async def _subscribe(self) -> None:
        params = self._stamped({"notifications": {"toolsListChanged": True}})
        while True:
            with suppress(UpstreamError):
                if "error" in await self._exchange.ask("subscriptions/listen", params):
                    self._exchange.watching.set()
                    return
            await asyncio.sleep(SUBSCRIBE_AGAIN_SECONDS)

    async def _list_tools(self) -> list[Json]:
        tools: list[Json] = []
        cursors: set[str] = set()
        params: Json = {}
        size_bytes = 0
        while len(cursors) < MAX_PAGES and size_bytes <= MAX_CATALOG_BYTES:
            page = await self._result("tools/list", params)
            listed, cursor = page.get("tools"), page.get("nextCursor")
            if not (
                isinstance(listed, list)
                and all(isinstance(tool, dict) for tool in listed)
                and isinstance(cursor, str | None)
            ):
                raise _undiscoverable("The provider's list of tools is malformed.")
            tools += listed
            if not cursor:
                return tools
            if cursor in cursors:
                raise _undiscoverable("The provider's list of tools repeats a cursor.")
            cursors.add(cursor)
            params = {"cursor": cursor}
            size_bytes += len(msgspec.json.encode(page))
        raise _undiscoverable(
            f"The provider's list of tools goes on past {MAX_PAGES:,} pages "
            f"or {MAX_CATALOG_BYTES:,} bytes."
        )

    async def _result(self, method: str, params: Json) -> Json:
        answer = await self._exchange.ask(method, self._stamped(params))
        result = answer.get("result")
        if not isinstance(result, dict):
            raise _undiscoverable(f"The provider refused {method}.", wire.error_text(answer))
        return result

    def _stamped(self, params: Json) -> Json:
        stateless = self.revision == STATELESS
        return params | {"_meta": wire.stateless_meta(self._capabilities)} if stateless else params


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
