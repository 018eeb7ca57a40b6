"""An MCP server over stdio, in both revisions. The bridge and the gate subclass it.

The SDK is not used: its models drop the fields that they do not know, and it loads for a second.
"""

import logging
import os
import signal
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

from intentd import __version__
from intentd.mcp_wire import messages, served_tasks, stdio_peer
from intentd.mcp_wire.messages import STATELESS, UNCACHED, WITH_HANDSHAKE, Json
from intentd.mcp_wire.served_call import Peer, ToolCall
from intentd.mcp_wire.stdio_peer import Message
from intentd.protocol.gateway import LOG_LEVELS

__all__ = ["Server", "ToolCall", "refuse_to_start"]

_MOST_AT_ONCE = 64

# The requests that are worked on as calls, and the capability that each needs.
_CALLS = {
    "tools/call": "tools",
    "prompts/get": "prompts",
    "completion/complete": "completions",
    **{f"resources/{verb}": "resources" for verb in ("list", "read", "subscribe", "unsubscribe")},
}
# The lists that a server has at hand: the capability, and the key in the answer.
_LISTS = {
    "tools/list": ("tools", "tools"),
    "prompts/list": ("prompts", "prompts"),
    "resources/templates/list": ("resources", "resourceTemplates"),
}
_ONLY_WITH_HANDSHAKE = (
    *("initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"),
    *served_tasks.METHODS,
)

logger = logging.getLogger(__name__)


class Server(ABC):
    """The main thread reads the messages. Each call runs on a thread of a pool."""

    def __init__(self, about: Json, *, tools_may_change: bool) -> None:
        self._about = about | {"version": __version__}
        self._tools_may_change = tools_may_change
        # A thread that is used again brings its connection to the broker.
        self._workers = ThreadPoolExecutor(_MOST_AT_ONCE)
        self._peer = Peer()
        self._tasks = served_tasks.Tasks(self._peer)
        # For each `subscriptions/listen`, what it was told that it would get.
        self._subscriptions: dict[object, Json] = {}
        self._has_shaken_hands = False

    @abstractmethod
    def instructions(self) -> str | None: ...

    @abstractmethod
    def tools(self) -> list[Json]:
        """The tools' descriptors. It may block only if `tools_may_change`."""

    @abstractmethod
    def call(self, call: ToolCall) -> Json:
        """The result, which is thrown away if the call has been cancelled."""

    def capabilities(self) -> Json:
        return {"tools": {"listChanged": self._tools_may_change}}

    def listed(self, key: str) -> list[Json]:
        """The `prompts` or `resourceTemplates` of a server that declares them."""
        return []

    def serve(self, on_exit: Callable[[], None] = lambda: None) -> NoReturn:
        """Serve until stdin closes or a signal comes, and then end the process."""

        leaving, (signalled, signalling) = threading.Lock(), os.pipe()

        def leave() -> NoReturn:
            leaving.acquire()
            peer = self._peer
            for call in [*peer.running.values(), *peer.parked.values(), *self._tasks.calls]:
                call.is_cancelled = True
                call.on_cancel()
            on_exit()
            os._exit(0)  # threads may be in a long-poll, and hold nothing to save

        # A handler would not run while this thread waits for stdin, if the signal came just before.
        os.set_blocking(signalling, False)
        signal.set_wakeup_fd(signalling)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        threading.Thread(target=lambda: os.read(signalled, 1) and leave(), daemon=True).start()
        try:
            for message in stdio_peer.read():
                self._take(message)
        except Exception:
            logger.exception("The connection to the client failed")
        leave()

    def announce(self, method: str, params: Json) -> None:
        """Send a notification that belongs to no call; to a stateless client, if it has asked."""
        if self._has_shaken_hands:
            stdio_peer.notify(method, params)
        kind, _, event = method.removeprefix("notifications/").partition("/")
        for number, wanted in list(self._subscriptions.items()):
            uris = tuple(wanted.get("resourceSubscriptions", ()))
            if (event == "list_changed" and f"{kind}ListChanged" in wanted) or (
                event == "updated" and str(params.get("uri")).startswith(uris)
            ):
                stdio_peer.notify(method, params | {"_meta": {messages.SUBSCRIPTION: number}})

    def _take(self, message: Message) -> None:
        method = message.method
        if method is None:
            self._peer.take_reply(message)
        elif method == "notifications/cancelled":
            self._cancel(message.given("requestId"))
        elif method == "notifications/roots/list_changed":
            self._peer.roots = None
        elif message.id is None:
            pass
        elif (message.is_stateless or method == "server/discover") and not (
            message.is_stateless
            and isinstance(message.meta.get(messages.CLIENT_CAPABILITIES), dict)
        ):
            words = "`_meta` must have the protocol's version and the client's capabilities."
            message.refuse(messages.INVALID_PARAMS, words)
        elif message.is_stateless and method in _ONLY_WITH_HANDSHAKE:
            message.refuse(messages.UNKNOWN_METHOD, f"Revision {STATELESS} has no {method}.")
        else:
            self._take_request(method, message)

    def _take_request(self, method: str, message: Message) -> None:
        served = self.capabilities()
        if _CALLS.get(method) in served:
            self._begin_call(message)
        elif method in ("initialize", "server/discover"):
            message.answer(self._greeting(message))
        elif method in _LISTS and _LISTS[method][0] in served:
            if self._tools_may_change:
                threading.Thread(target=self._list, args=(message,), daemon=True).start()
            else:
                self._list(message)
        elif method == "subscriptions/listen" and self._tools_may_change:
            self._subscribe(message)
        elif method == "logging/setLevel" and "logging" in served:
            self._set_level(message)
        elif method in served_tasks.METHODS and "tasks" in served:
            self._tasks.take(message)
        elif method == "ping":
            message.answer({})
        else:
            kinds = [each for each in ("tools", "resources", "prompts") if each in served]
            message.refuse(messages.UNKNOWN_METHOD, f"intentd serves only {' and '.join(kinds)}.")

    def _greeting(self, hello: Message) -> Json:
        said: Json = {"capabilities": self.capabilities()}
        if instructions := self.instructions():
            said["instructions"] = instructions
        if hello.method == "server/discover":
            said["capabilities"].pop("tasks", None)
            meta = {messages.SERVER_INFO: self._about}
            return said | UNCACHED | {"supportedVersions": [STATELESS], "_meta": meta}
        self._has_shaken_hands = True
        if isinstance(declared := hello.given("capabilities"), dict):
            self._peer.capabilities = declared
        wanted = hello.given("protocolVersion")
        agreed = wanted if wanted in WITH_HANDSHAKE else WITH_HANDSHAKE[0]
        return said | {"protocolVersion": agreed, "serverInfo": self._about}

    def _list(self, message: Message) -> None:
        _, key = _LISTS[str(message.method)]
        found = self.tools() if key == "tools" else self.listed(key)
        if message.is_stateless:  # which has no `execution`, since its servers decide on tasks
            found = [{k: v for k, v in each.items() if k != "execution"} for each in found]
        message.answer({key: found} | (UNCACHED if message.is_stateless else {}))

    def _set_level(self, message: Message) -> None:
        if (level := message.given("level")) in LOG_LEVELS:
            self._peer.log_level = level
            message.answer({})
        else:
            message.refuse(messages.INVALID_PARAMS, "That is no level of logging.")

    def _subscribe(self, message: Message) -> None:
        wanted, served = message.given("notifications"), self.capabilities()
        wanted = wanted if isinstance(wanted, dict) else {}
        agreed: Json = {
            f"{kind}ListChanged": True
            for kind in ("tools", "prompts", "resources")
            if kind in served and wanted.get(f"{kind}ListChanged")
        }
        uris = wanted.get("resourceSubscriptions")

        def acknowledge() -> None:
            meta = {messages.SUBSCRIPTION: message.id}
            params = {"notifications": agreed, "_meta": meta}
            stdio_peer.notify("notifications/subscriptions/acknowledged", params)
            self._subscriptions[message.id] = agreed

        def subscribe_first(uris: list[object]) -> None:
            agreed["resourceSubscriptions"] = [
                uri for uri in uris if self._did("resources/subscribe", uri, message.meta)
            ]
            acknowledge()

        if isinstance(uris, list) and uris and served.get("resources", {}).get("subscribe"):
            self._workers.submit(subscribe_first, uris)
        else:
            acknowledge()

    def _did(self, method: str, uri: object, meta: Json) -> bool:
        call = ToolCall(self._peer, Message(method, params={"uri": uri, "_meta": meta}))
        return not self._result_of(call).get("isError")

    def _begin_call(self, message: Message) -> None:
        call = ToolCall(self._peer, message)
        given, state = message.given("inputResponses"), message.given("requestState")
        if not (isinstance(call.tool, str) and isinstance(call.arguments, dict)):
            words = "A call has a `name`, and an object of `arguments`."
            message.refuse(messages.INVALID_PARAMS, words)
        elif given is not None and not (
            isinstance(given, dict) and all(isinstance(each, dict) for each in given.values())
        ):
            message.refuse(messages.INVALID_PARAMS, "Each of `inputResponses` is an object.")
        elif state is not None:
            parked = self._peer.parked.get(str(state))
            if not (parked and parked.resume(message)):
                words = "`requestState` has expired, or was not given for this request."
                message.refuse(messages.INVALID_PARAMS, words)
        else:
            as_task = message.given("task") is not None and not message.is_stateless
            if as_task and call.method == "tools/call" and "tasks" in self.capabilities():
                self._tasks.begin(message, call)
            else:
                self._peer.running[message.id] = call
            self._workers.submit(lambda: call.finish(self._result_of(call)))

    def _result_of(self, call: ToolCall) -> Json:
        try:
            return self.call(call)
        except Exception:
            logger.exception("A call failed")
            words = "intentd failed. The call may or may not have been made."
            return messages.error_result(messages.INTERNAL_ERROR, words)

    def _cancel(self, number: object) -> None:
        if not isinstance(number, int | str):
            return
        self._subscriptions.pop(number, None)
        if call := self._peer.running.get(number):
            call.cancel()


def refuse_to_start(words: str) -> NoReturn:
    """Some clients show a server's stderr, and others its answer to their greeting."""
    print(words, file=sys.stderr, flush=True)
    for message in () if sys.stdin.isatty() else stdio_peer.read():
        if message.id is not None and message.method:
            message.refuse(messages.INTERNAL_ERROR, words)
            if message.method != "server/discover":  # after that one, clients try `initialize`
                break
    raise SystemExit(1)
