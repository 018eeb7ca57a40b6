"""Who a bridge speaks as, and how much of the inbox that agent's model has had."""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

from intentd.agents.window.connecting import background_client, join_by_pull
from intentd.client import Client, ClientError, Refusal
from intentd.client.broker_start import ensure_broker
from intentd.protocol.names import fold_all

_WATCH_SECONDS = 50
_RETRY_SECONDS = 1


class Caller:
    """A batch is acked only on a call that began after it was returned, since models make calls
    in parallel; or by the broker, when the window's turn ends.
    """

    def __init__(
        self, client: Client, roles: Sequence[str] = (), capabilities: Sequence[str] = ()
    ) -> None:
        self.client = client
        self._roles, self._capabilities = roles, capabilities
        self._lock = threading.Lock()
        self._returned: list[tuple[float, int]] = []

    def unmet_wishes(self) -> str | None:
        """Roles and capabilities are set on joining. After that they are the owner's to change."""
        if not (self._roles or self._capabilities):
            return None
        me = self.client.me()
        missing = [f"--role {each}" for each in fold_all(self._roles) if each not in me.roles]
        missing += [
            f"--capability {each}"
            for each in fold_all(self._capabilities)
            if each not in me.capabilities
        ]
        if not missing:
            return None
        return f"{' '.join(missing)} had no effect, since you had joined before. Tell the user."

    def as_given(self, batch: str) -> str:
        """The text of a batch as this caller gets it."""
        return batch

    def showing(self, last_event_id: int, meta: Mapping[str, Any]) -> None:
        """A batch is about to be returned."""
        self.client.signal("inbox_shown", event_id=last_event_id)

    def returned(self, last_event_id: int, meta: Mapping[str, Any]) -> None:
        with self._lock:
            self._returned.append((time.monotonic(), last_event_id))

    def ack_what_was_seen(self, call_began: float) -> None:
        with self._lock:
            seen = [batch for batch in self._returned if batch[0] < call_began]
            if seen:
                self.client.ack(max(event_id for _, event_id in seen))
                self._returned = [batch for batch in self._returned if batch not in seen]


class Callers(Protocol):
    """How a bridge learns which agent is calling. That differs from client to client."""

    def start(self) -> None:
        """Begin whatever runs beside the calls. It must not block."""

    def introduce(self, meta: Mapping[str, Any]) -> None:
        """Learn of a caller that has no tool to call yet."""

    def seat_for(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> Caller:
        """The caller of a tool. It may take its own keys out of `arguments`."""

    def stop(self) -> None:
        """The client has gone."""


class PullCaller:
    """For any MCP client: one agent for as long as the bridge runs, which is never woken."""

    def __init__(
        self, client: str, name: str | None, roles: Sequence[str], capabilities: Sequence[str]
    ) -> None:
        self._client, self._name = client, name
        self._roles, self._capabilities = roles, capabilities
        self._seat: Caller | None = None
        self._joining = threading.Lock()

    def start(self) -> None:
        threading.Thread(target=self._stay_present, daemon=True).start()

    def introduce(self, meta: Mapping[str, Any]) -> None:
        """It has only the one."""

    def seat_for(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> Caller:
        with self._joining:
            ensure_broker()
            if self._seat is None:
                client = join_by_pull(self._client, self._name, self._roles, self._capabilities)
                self._seat = Caller(client, self._roles, self._capabilities)
            return self._seat

    def stop(self) -> None:
        if self._seat:
            with suppress(ClientError, Refusal):
                background_client(self._seat.client.token).signal("session_ended")

    def _stay_present(self) -> None:
        # If joining fails, the first tool call tries again and tells the model why.
        with suppress(ClientError, Refusal, OSError):
            self.seat_for({}, {})
        while True:
            if self._seat:
                with (
                    suppress(ClientError, Refusal),
                    background_client(self._seat.client.token) as own,
                ):
                    while True:
                        own.await_wake(_WATCH_SECONDS, "none")
            time.sleep(_RETRY_SECONDS)
