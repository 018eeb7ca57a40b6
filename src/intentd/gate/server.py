"""Serving one provider's pinned tools over stdio."""

import logging
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NoReturn

from intentd.client import ClientError, Refusal
from intentd.gate import unfinished
from intentd.gate.caller import Caller
from intentd.gate.calls import Call, Calls
from intentd.gate.listing import Listing
from intentd.mcp_wire import server
from intentd.mcp_wire.server import Message
from intentd.protocol.gateway_views import Progress
from intentd.text.quoting import one_line

_MOST_AT_ONCE = 64

logger = logging.getLogger(__name__)


class _Gate:
    def __init__(self, provider: str, listing: Listing, calls: Calls) -> None:
        self._provider, self._listing, self._calls = provider, listing, calls
        # A thread that is used again brings its connection to the broker.
        self._workers = ThreadPoolExecutor(_MOST_AT_ONCE)
        self._running: dict[object, Call] = {}
        self._subscriptions: set[object] = set()
        self._has_shaken_hands = False

    def take(self, message: Message) -> None:
        match message.method:
            case "notifications/cancelled":
                self._cancel(message.given("requestId"))
            case _ if message.id is None:
                pass
            case "tools/call":
                self._call(message)
            case "initialize" | "server/discover":
                self._has_shaken_hands |= message.method == "initialize"
                instructions = self._listing.pinned.instructions
                message.answer(server.greeting(message, self._provider, instructions))
            case "tools/list":
                threading.Thread(target=self._list, args=(message,), daemon=True).start()
            case "subscriptions/listen":
                self._subscribe(message)
            case "ping":
                message.answer({})
            case _:
                message.refuse(server.UNKNOWN_METHOD, "intentd's gate serves only tools.")

    def announce_pins(self) -> None:
        for _ in self._listing.changes():
            if self._has_shaken_hands:
                server.notify("tools/list_changed")
            for each in list(self._subscriptions):
                server.notify("tools/list_changed", _meta={server.SUBSCRIPTION: each})

    def _list(self, message: Message) -> None:
        tools = self._listing.current().tools
        message.answer({"tools": tools} | (server.UNCACHED if message.is_stateless else {}))

    def _subscribe(self, message: Message) -> None:
        wanted = message.given("notifications")
        is_for_tools = isinstance(wanted, dict) and wanted.get("toolsListChanged")
        server.notify(
            "subscriptions/acknowledged",
            notifications={"toolsListChanged": True} if is_for_tools else {},
            _meta={server.SUBSCRIPTION: message.id},
        )
        if is_for_tools:
            self._subscriptions.add(message.id)

    def _call(self, message: Message) -> None:
        tool, arguments = message.given("name"), message.given("arguments") or {}
        if not (isinstance(tool, str) and isinstance(arguments, dict)):
            message.refuse(
                server.INVALID_PARAMS, "A call has a `name`, and an object of `arguments`."
            )
            return
        token = message.meta.get("progressToken")
        report = None if token is None else partial(_report, token)
        call = self._running[message.id] = Call(tool, arguments, message.meta, report)
        self._workers.submit(self._run, message, call)

    def _run(self, message: Message, call: Call) -> None:
        try:
            answer = partial(message.answer, self._calls.run(call))
        except Exception:
            logger.exception("A call failed")
            words = "intentd's gate failed. The call may or may not have been made."
            answer = partial(message.refuse, server.INTERNAL_ERROR, words)
        # First, because OpenCode cancels every call that it has had the answer to.
        self._running.pop(message.id, None)
        if not call.is_cancelled:
            answer()

    def _cancel(self, number: object) -> None:
        if not isinstance(number, int | str):
            return
        self._subscriptions.discard(number)
        if call := self._running.get(number):
            call.is_cancelled = True
            threading.Thread(target=call.withdraw, daemon=True).start()

    def leave(self, *_: object) -> NoReturn:
        """A server that the client had started itself would end now, and its calls with it."""
        for call in list(self._running.values()):
            call.is_cancelled = True
            call.withdraw()
        os._exit(0)  # threads may be in a long-poll, and hold nothing to save


def _report(token: object, report: Progress) -> None:
    given = {"progress": report.progress, "total": report.total, "message": report.message}
    server.notify(
        "progress", progressToken=token, **{k: v for k, v in given.items() if v is not None}
    )


def _fail(provider: str, error: Exception) -> NoReturn:
    """Some clients show a server's stderr, and others its answer to their greeting."""
    cause = f"{error.detail} {error.hint}" if isinstance(error, Refusal) else str(error)
    words = one_line(f"intentd gate {provider}: {cause}")
    print(words, file=sys.stderr, flush=True)
    for message in () if sys.stdin.isatty() else server.messages():
        if message.id is not None:
            message.refuse(server.INTERNAL_ERROR, words)
            if message.method != "server/discover":  # after that one, clients try `initialize`
                break
    raise SystemExit(1)


def serve(provider: str, client: str, name: str | None) -> NoReturn:
    """Until stdin closes or a signal comes."""
    try:
        listing = Listing(provider)
        gate = _Gate(provider, listing, Calls(listing, Caller(client, name)))
    except (ClientError, Refusal, OSError) as error:
        _fail(provider, error)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, gate.leave)
    threading.Thread(target=gate.announce_pins, daemon=True).start()
    threading.Thread(target=unfinished.drop_old, daemon=True).start()
    for message in server.messages():
        gate.take(message)
    gate.leave()
