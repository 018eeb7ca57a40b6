"""An MCP server of tools over stdio, in both revisions. The bridge and the gate subclass it.

The SDK is not used: its models drop the fields that they do not know, and it loads for a second.
"""

import json
import logging
import os
import signal
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import msgspec

from intentd import __version__
from intentd.mcp_wire import messages
from intentd.mcp_wire.messages import STATELESS, UNCACHED, WITH_HANDSHAKE, Json

_MOST_AT_ONCE = 64

logger = logging.getLogger(__name__)

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_writing = threading.Lock()


class ToolCall:
    """One `tools/call`, from when it is read until it is answered or cancelled."""

    def __init__(self, tool: str, arguments: Json, meta: Json) -> None:
        self.tool, self.arguments, self.meta = tool, arguments, meta
        self.received_at = time.monotonic()
        self.wants_progress = meta.get("progressToken") is not None
        self.is_cancelled = False
        # Runs on another thread, when the client cancels the call or goes away.
        self.on_cancel: Callable[[], None] = lambda: None
        # Runs just before the result is written, and so never for a cancelled call.
        self.on_answer: Callable[[], None] = lambda: None

    def report_progress(self, **fields: object) -> None:
        given = {name: value for name, value in fields.items() if value is not None}
        _notify("progress", progressToken=self.meta["progressToken"], **given)


class _Message(msgspec.Struct, frozen=True):
    """A notification has no `id`, and a reply no `method`."""

    method: str | None = None
    id: int | str | None = None
    params: Json | None = None

    def given(self, name: str) -> Any:
        return (self.params or {}).get(name)

    @property
    def meta(self) -> Json:
        meta = self.given("_meta")
        return meta if isinstance(meta, dict) else {}

    @property
    def is_stateless(self) -> bool:
        return messages.REVISION in self.meta

    def answer(self, result: Json) -> None:
        complete = {"resultType": "complete"} if self.is_stateless else {}
        _write(messages.result_reply(self.id, result | complete))

    def refuse(self, code: int, words: str, **more: object) -> None:
        _write(messages.error_reply(self.id, code, words, **more))


class Server(ABC):
    """The main thread reads the messages. Each call runs on a thread of a pool."""

    def __init__(self, about: Json, *, tools_may_change: bool) -> None:
        self._about = about | {"version": __version__}
        self._tools_may_change = tools_may_change
        # A thread that is used again brings its connection to the broker.
        self._workers = ThreadPoolExecutor(_MOST_AT_ONCE)
        self._running: dict[object, ToolCall] = {}
        self._subscriptions: set[object] = set()
        self._has_shaken_hands = False

    @abstractmethod
    def instructions(self) -> str | None: ...

    @abstractmethod
    def tools(self) -> list[Json]:
        """The tools' descriptors. It may block only if `tools_may_change`."""

    @abstractmethod
    def call(self, call: ToolCall) -> Json:
        """The tool's result, which is thrown away if the call has been cancelled."""

    def serve(self, on_exit: Callable[[], None] = lambda: None) -> NoReturn:
        """Serve until stdin closes or a signal comes, and then end the process."""

        def leave(*_: object) -> NoReturn:
            for call in list(self._running.values()):
                call.is_cancelled = True
                call.on_cancel()
            on_exit()
            os._exit(0)  # threads may be in a long-poll, and hold nothing to save

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, leave)
        try:
            for message in _read():
                self._take(message)
        except Exception:
            logger.exception("The connection to the client failed")
        leave()

    def announce_new_tools(self) -> None:
        if self._has_shaken_hands:
            _notify("tools/list_changed")
        for each in list(self._subscriptions):
            _notify("tools/list_changed", _meta={messages.SUBSCRIPTION: each})

    def _take(self, message: _Message) -> None:
        match message.method:
            case "notifications/cancelled":
                self._cancel(message.given("requestId"))
            case _ if message.id is None:
                pass
            case "tools/call":
                self._begin_call(message)
            case "initialize" | "server/discover":
                self._has_shaken_hands |= message.method == "initialize"
                message.answer(self._greeting(message))
            case "tools/list" if self._tools_may_change:
                threading.Thread(target=self._list, args=(message,), daemon=True).start()
            case "tools/list":
                self._list(message)
            case "subscriptions/listen" if self._tools_may_change:
                self._subscribe(message)
            case "ping":
                message.answer({})
            case _:
                message.refuse(messages.UNKNOWN_METHOD, "intentd serves only tools.")

    def _greeting(self, hello: _Message) -> Json:
        said: Json = {"capabilities": {"tools": {"listChanged": self._tools_may_change}}}
        if instructions := self.instructions():
            said["instructions"] = instructions
        if hello.method == "server/discover":
            meta = {messages.SERVER_INFO: self._about}
            return said | UNCACHED | {"supportedVersions": [STATELESS], "_meta": meta}
        wanted = hello.given("protocolVersion")
        agreed = wanted if wanted in WITH_HANDSHAKE else WITH_HANDSHAKE[0]
        return said | {"protocolVersion": agreed, "serverInfo": self._about}

    def _list(self, message: _Message) -> None:
        message.answer({"tools": self.tools()} | (UNCACHED if message.is_stateless else {}))

    def _subscribe(self, message: _Message) -> None:
        wanted = message.given("notifications")
        is_for_tools = isinstance(wanted, dict) and wanted.get("toolsListChanged")
        _notify(
            "subscriptions/acknowledged",
            notifications={"toolsListChanged": True} if is_for_tools else {},
            _meta={messages.SUBSCRIPTION: message.id},
        )
        if is_for_tools:
            self._subscriptions.add(message.id)

    def _begin_call(self, message: _Message) -> None:
        tool, arguments = message.given("name"), message.given("arguments") or {}
        if not (isinstance(tool, str) and isinstance(arguments, dict)):
            words = "A call has a `name`, and an object of `arguments`."
            message.refuse(messages.INVALID_PARAMS, words)
            return
        call = self._running[message.id] = ToolCall(tool, arguments, message.meta)
        self._workers.submit(self._run_call, message, call)

    def _run_call(self, message: _Message, call: ToolCall) -> None:
        try:
            answer = partial(_answer_call, message, call, self.call(call))
        except Exception:
            logger.exception("A call failed")
            words = "intentd failed. The call may or may not have been made."
            answer = partial(message.refuse, messages.INTERNAL_ERROR, words)
        # This comes first, because OpenCode cancels every call that it has had the answer to.
        self._running.pop(message.id, None)
        if not call.is_cancelled:
            answer()

    def _cancel(self, number: object) -> None:
        if not isinstance(number, int | str):
            return
        self._subscriptions.discard(number)
        if call := self._running.get(number):
            call.is_cancelled = True
            threading.Thread(target=call.on_cancel, daemon=True).start()


def refuse_to_start(words: str) -> NoReturn:
    """Some clients show a server's stderr, and others its answer to their greeting."""
    print(words, file=sys.stderr, flush=True)
    for message in () if sys.stdin.isatty() else _read():
        if message.id is not None:
            message.refuse(messages.INTERNAL_ERROR, words)
            if message.method != "server/discover":  # after that one, clients try `initialize`
                break
    raise SystemExit(1)


def _answer_call(message: _Message, call: ToolCall, result: Json) -> None:
    call.on_answer()
    message.answer(result)


def _read() -> Iterator[_Message]:
    """The messages on stdin. A malformed one, or one of an unknown revision, is refused here."""
    for line in filter(bytes.strip, sys.stdin.buffer):
        try:
            # Not msgspec's parser, which would lose the id of a call with half a character in it.
            message = msgspec.convert(json.loads(line), _Message)
        except msgspec.ValidationError as error:
            _Message().refuse(messages.INVALID_REQUEST, f"This is not a JSON-RPC message: {error}.")
        except (ValueError, RecursionError) as error:
            _Message().refuse(messages.PARSE_ERROR, f"This is not JSON: {error}.")
        else:
            wanted = message.meta.get(messages.REVISION, STATELESS)
            if wanted != STATELESS and message.id is not None:
                data = {"supported": [STATELESS], "requested": wanted}
                words = "Unsupported protocol version."
                message.refuse(messages.UNSUPPORTED_REVISION, words, data=data)
            elif message.method:
                yield message


def _notify(name: str, **params: object) -> None:
    _write(messages.notification(name, **params))


def _write(message: Json) -> None:
    line = _encode(message).encode() + b"\n"
    with _writing, suppress(BrokenPipeError):  # stdin then closes too, which ends the server
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
