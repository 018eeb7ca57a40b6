"""Reading what the server sends besides results, and handing each to the call that caused it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from intentd.agents.window.connecting import background_client
from intentd.client import ClientError, Refusal
from intentd.mcp_wire.messages import Json
from intentd.mcp_wire.server import ToolCall
from intentd.protocol.gateway import LOG_LEVELS
from intentd.protocol.gateway_views import Message
from intentd.protocol.intents import new_intent_id

_WAIT_SECONDS = 50
_RETRY_SECONDS = 0.5
_CATCH_UP_SECONDS = 5


class Followed(Protocol):
    asked: ToolCall
    request_id: str


class Channel:
    """One agent's. The broker has judged all that comes through it."""

    def __init__(self, provider: str, token: str, announce: Callable[[str, Json], None]) -> None:
        self._provider, self._token, self._announce = provider, token, announce
        self._name = new_intent_id()
        self._calls: list[Followed] = []
        self._changed = threading.Condition()
        self._handed_on = 0
        self._is_read = False

    def listening(self, asked: ToolCall) -> Json:
        """What the broker must know to pass on no more than this client can take."""
        can = {
            name: declared
            for name in ("roots", "elicitation", "sampling")
            if isinstance(declared := asked.capabilities.get(name), dict)
        }
        level = asked.log_level if asked.log_level in LOG_LEVELS else None
        said = {"capabilities": can, "log_level": level, "progress": asked.wants_progress}
        return {"channel": self._name} | {name: value for name, value in said.items() if value}

    @contextmanager
    def following(self, call: Followed) -> Iterator[None]:
        with self._changed:
            self._calls.append(call)
            if not self._is_read:
                self._is_read = True
                threading.Thread(target=self._read, daemon=True).start()
        try:
            yield
        finally:
            with self._changed:
                self._calls.remove(call)

    def catch_up(self, number: int) -> None:
        """A client ignores progress that comes after the result."""
        with self._changed:
            self._changed.wait_for(lambda: self._handed_on >= number, _CATCH_UP_SECONDS)

    def _read(self) -> None:
        with background_client(self._token) as client:
            while True:
                try:
                    found = client.server_messages(
                        self._provider, self._name, after=self._handed_on, wait=_WAIT_SECONDS
                    )
                except (ClientError, Refusal):
                    with self._changed:
                        if not self._calls:  # the next call begins it again
                            self._is_read = False
                            return
                    found = []
                for message in found:
                    self._hand_on(message)
                if not found:  # a broker that is stopping answers at once
                    time.sleep(_RETRY_SECONDS)

    def _hand_on(self, message: Message) -> None:
        with self._changed:
            own = (each.asked for each in self._calls if each.request_id == message.request_id)
            asked = next(own, None)
        if message.questions:
            threading.Thread(target=self._ask, args=(asked, message), daemon=True).start()
        elif asked and message.method in ("notifications/progress", "notifications/message"):
            asked.notify(message.method, message.params or {})
        elif message.method and message.method != "notifications/progress":
            self._announce(message.method, message.params or {})
        with self._changed:
            self._handed_on = message.number
            self._changed.notify_all()

    def _ask(self, asked: ToolCall | None, message: Message) -> None:
        """A call that was answered with "pending" has no client waiting, and gets no replies."""
        replies = asked.ask(message.questions or {}) if asked else {}
        with suppress(ClientError, Refusal), background_client(self._token) as client:
            client.answer_server(self._provider, self._name, message.number, replies)
