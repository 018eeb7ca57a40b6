"""A client's request while a server works on it, and asking that client something meanwhile.

With a handshake, a question is a request of the server's. In the stateless revision it is the
answer to the client's request, which the client then sends again. The work goes on in between.
"""

import itertools
import os
import threading
import time
from collections.abc import Callable

from intentd.mcp_wire import messages, stdio_peer
from intentd.mcp_wire.messages import Json
from intentd.mcp_wire.stdio_peer import Message

# How long a stateless client may take to come back with its answers.
PARKED_SECONDS = 1800.0

_OF_THE_PROTOCOL = ("_meta", "inputResponses", "requestState", "task")
_CACHEABLE = ("resources/list", "resources/read")


class Peer:
    """What a server knows of its one client. `changed` guards all of it, and every call."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.capabilities: Json = {}
        self.log_level = "info"
        self.roots: list[Json] | None = None
        self.running: dict[object, ToolCall] = {}
        self.parked: dict[str, ToolCall] = {}
        # For each open request of the server's, None until the client has replied.
        self.replies: dict[object, Json | None] = {}
        self.numbers = itertools.count(1)

    def take_reply(self, message: Message) -> None:
        with self.changed:
            if message.id in self.replies:
                is_answer = isinstance(message.result, dict)
                self.replies[message.id] = (
                    {"result": message.result} if is_answer else {"error": {}}
                )
                self.changed.notify_all()


class ToolCall:
    """One request, from when it is read until it is answered or cancelled.

    If its `method` is not `tools/call`, then `tool` is empty and `arguments` are its params.
    """

    def __init__(self, peer: Peer, message: Message) -> None:
        self.method, self.meta, self.is_stateless = (
            message.method,
            message.meta,
            message.is_stateless,
        )
        self.tool, self.arguments = _wanted(message)
        self.received_at = time.monotonic()
        self.wants_progress = self.meta.get("progressToken") is not None
        self.capabilities, self.log_level = peer.capabilities, str(peer.log_level)
        if self.is_stateless:
            self.capabilities = self.meta[messages.CLIENT_CAPABILITIES]
            self.log_level = str(self.meta.get(messages.LOG_LEVEL, ""))
        self.is_cancelled = False
        # Runs on another thread, when the client cancels the call or goes away.
        self.on_cancel: Callable[[], None] = lambda: None
        # Runs just before the result is written, and so never for a cancelled call.
        self.on_answer: Callable[[], None] = lambda: None
        # Goes into the `_meta` of each question.
        self.related: Json = {}
        self.result: Json | None = None
        self._peer = peer
        # The request that is to be answered. None while the client has a question instead.
        self._message: Message | None = message
        self._given: Json = message.given("inputResponses") or {}
        self._asking = threading.Lock()

    def notify(self, method: str, params: Json) -> None:
        meta = self._message.meta if self._message else {} if self.is_stateless else self.meta
        if method == "notifications/progress":
            if (token := meta.get("progressToken")) is not None:
                stdio_peer.notify(method, params | {"progressToken": token})
        elif not self.is_stateless or (meta and method == "notifications/message"):
            stdio_peer.notify(method, params)

    def roots(self, seconds: float) -> list[Json] | None:
        """The folders that the client has open, if it can say."""
        peer, can_ask = self._peer, self.method in messages.MAY_ASK or not self.is_stateless
        if "roots" not in self.capabilities or not can_ask:
            return None
        if peer.roots is not None and not self.is_stateless:
            return peer.roots
        match self.ask({"roots": {"method": "roots/list", "params": {}}}, seconds):
            case {"roots": {"result": {"roots": list(listed)}}}:
                peer.roots = [
                    {key: each[key] for key in ("uri", "name") if isinstance(each.get(key), str)}
                    for each in listed
                    if isinstance(each, dict) and isinstance(each.get("uri"), str)
                ]
                return peer.roots
        return None

    def ask(self, questions: dict[str, Json], seconds: float | None = None) -> dict[str, Json]:
        """The `result` or `error` for each question's key. It lacks those that got no reply."""
        if not self.is_stateless:
            return self._ask_by_request(questions, seconds)
        if self.method not in messages.MAY_ASK:
            return {}
        with self._asking, self._peer.changed:
            replies = {}
            while not self._is_over:
                for key in questions.keys() & self._given.keys():
                    replies[key] = {"result": self._given.pop(key)}
                if len(replies) == len(questions):
                    break
                self._park({key: each for key, each in questions.items() if key not in replies})
            return replies

    @property
    def _is_over(self) -> bool:
        return self.is_cancelled or self.result is not None

    def _ask_by_request(self, questions: dict[str, Json], seconds: float | None) -> dict[str, Json]:
        peer = self._peer
        with peer.changed:
            ids = {key: f"intentd-{next(peer.numbers)}" for key in questions}
            peer.replies |= dict.fromkeys(ids.values())
        for key, question in questions.items():
            params = dict(question["params"])
            if params.get("mode") == "url":  # the stateless revision has no such id
                params.setdefault("elicitationId", ids[key])
            if self.related:
                params["_meta"] = params.get("_meta", {}) | self.related
            stdio_peer.write(messages.request(ids[key], question["method"], params))
        with peer.changed:
            peer.changed.wait_for(
                lambda: self._is_over or all(peer.replies[each] for each in ids.values()), seconds
            )
            replies = {key: peer.replies.pop(number) for key, number in ids.items()}
        for key in (key for key, reply in replies.items() if reply is None):
            stdio_peer.notify("notifications/cancelled", {"requestId": ids[key]})
        return {key: reply for key, reply in replies.items() if reply}

    def _park(self, questions: dict[str, Json]) -> None:
        peer, state = self._peer, os.urandom(16).hex()
        message, self._message = self._message, None
        assert message
        peer.running.pop(message.id, None)
        peer.parked[state] = self
        message.answer(
            {"resultType": "input_required", "inputRequests": questions, "requestState": state}
        )
        if not peer.changed.wait_for(lambda: self._message or self._is_over, PARKED_SECONDS):
            del peer.parked[state]
            self.cancel()

    def resume(self, message: Message) -> bool:
        """Go on under the request that brings the answers. False if that asks for another thing."""
        if (message.method, *_wanted(message)) != (self.method, self.tool, self.arguments):
            return False
        with self._peer.changed:
            if not self._peer.parked.pop(message.given("requestState"), None):
                return False
            self._message, self._given = message, message.given("inputResponses") or {}
            self._peer.running[message.id] = self
            self._peer.changed.notify_all()
            result = self.result
        if result is not None:
            self.finish(result)
        return True

    def detach(self) -> None:
        """Its request has been answered with a task, and the result will be fetched."""
        self._message = None

    def cancel(self) -> None:
        with self._peer.changed:
            self.is_cancelled = True
            self._peer.changed.notify_all()
        threading.Thread(target=self.on_cancel, daemon=True).start()

    def finish(self, result: Json) -> None:
        with self._peer.changed:
            self.result, message, self._message = result, self._message, None
            # This comes first, because OpenCode cancels every call that it has had the answer to.
            if message:
                self._peer.running.pop(message.id, None)
            self._peer.changed.notify_all()
        if message and not self.is_cancelled:
            self.answer(message)

    def answer(self, message: Message, meta: Json | None = None) -> None:
        result = self.result or {}
        if error := messages.error_in(result):
            code, data = error["code"], {"data": error["data"]} if "data" in error else {}
            if code == messages.NO_SUCH_RESOURCE and self.is_stateless:
                code = messages.INVALID_PARAMS
            message.refuse(code, error["message"], **data)
            return
        self.on_answer()
        if meta:
            own = result.get("_meta")
            result = result | {"_meta": (own if isinstance(own, dict) else {}) | meta}
        is_cacheable = self.is_stateless and self.method in _CACHEABLE
        message.answer(result | messages.UNCACHED if is_cacheable else result)


def _wanted(message: Message) -> tuple[str, Json]:
    if message.method == "tools/call":
        return message.given("name"), message.given("arguments") or {}
    return "", {k: v for k, v in (message.params or {}).items() if k not in _OF_THE_PROTOCOL}
