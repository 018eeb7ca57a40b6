"""Which agent a bridge acts as, and how much of the inbox that agent's model has been shown."""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from intentd.agents.window.connecting import CONNECTION, background_client, join_by_pull
from intentd.agents.window.joining import JoinOptions, joined
from intentd.agents.window.link import WindowLink, WindowLinks, links_of
from intentd.agents.window.records import Window
from intentd.agents.window.turns import KEPT_UNREAD
from intentd.agents.window.wake_poll import WakePoll
from intentd.client import Client, ClientError, Refusal
from intentd.client.broker_start import ensure_broker
from intentd.protocol.names import fold_all

_WATCH_SECONDS = 50
_RETRY_SECONDS = 1


class Caller:
    """The agent that calls a tool.

    Models make calls in parallel, so a batch of the inbox is acked only by a call that began after
    the batch was returned. Otherwise the broker acks it when the window's turn ends.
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

    def was_told_of(self, event_id: int) -> None:
        """A decision that it waited for. If the reply is lost, it can only wait again."""
        self.client.ack(event_id, alone=True)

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

    def link_for(self, meta: Mapping[str, Any]) -> WindowLink | None:
        """The way to the caller's window, if it has one. Nobody joins by this."""

    def seat_for(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> Caller:
        """The caller of a tool. It may take its own keys out of `arguments`."""

    def stop(self) -> None:
        """The client has gone."""


class PullCaller:
    """The callers of any other MCP client: one agent for the bridge's life, and never woken."""

    def __init__(
        self, client: str, name: str | None, roles: Sequence[str], capabilities: Sequence[str]
    ) -> None:
        self._client, self._name = client, name
        self._roles, self._capabilities = roles, capabilities
        self._caller: Caller | None = None
        self._joining = threading.Lock()

    def start(self) -> None:
        threading.Thread(target=self._stay_present, daemon=True).start()

    def introduce(self, meta: Mapping[str, Any]) -> None:
        """There is only one caller, which is known from the start."""

    def link_for(self, meta: Mapping[str, Any]) -> None:
        """It has no window."""

    def seat_for(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> Caller:
        with self._joining:
            ensure_broker()
            if self._caller is None:
                client = join_by_pull(self._client, self._name, self._roles, self._capabilities)
                self._caller = Caller(client, self._roles, self._capabilities)
            return self._caller

    def stop(self) -> None:
        if self._caller:
            with suppress(ClientError, Refusal):
                background_client(self._caller.client.token).signal("session_ended")

    def _stay_present(self) -> None:
        # If joining fails, the first tool call tries again and tells the model why.
        with suppress(ClientError, Refusal, OSError):
            self.seat_for({}, {})
        while True:
            if self._caller:
                with (
                    suppress(ClientError, Refusal),
                    background_client(self._caller.client.token) as own,
                ):
                    while True:
                        own.await_wake(_WATCH_SECONDS, "none")
            time.sleep(_RETRY_SECONDS)


_MOST_BATCHES = 20


class _SubagentCaller(Caller):
    """A subagent. What it reads of the inbox stays unread for its window."""

    def as_given(self, batch: str) -> str:
        return f"{batch}\n{KEPT_UNREAD}"

    def was_told_of(self, event_id: int) -> None:
        pass

    def showing(self, last_event_id: int, meta: Mapping[str, Any]) -> None:
        pass

    def returned(self, last_event_id: int, meta: Mapping[str, Any]) -> None:
        pass


class _WindowCaller(Caller):
    """A window's own conversation.

    If the client makes a subagent's calls look the same, a batch counts as shown only once the
    callback after the call has said that it went to the window.
    """

    def __init__(self, client: Client, options: JoinOptions, link: WindowLink) -> None:
        super().__init__(client, options.roles, options.capabilities)
        self._link = link
        # Call -> when it returned, and its last item.
        self._in_doubt: dict[str, tuple[float, int]] = {}

    def showing(self, last_event_id: int, meta: Mapping[str, Any]) -> None:
        call_id = self._link.call_id(meta)
        window = self._link.window() if call_id else None
        if not (window and window.has_callbacks):
            super().showing(last_event_id, meta)
            return
        with self._lock:
            latest = [*self._in_doubt.items(), (call_id, (time.monotonic(), last_event_id))]
            self._in_doubt = dict(latest[-_MOST_BATCHES:])
            batches = {call: event_id for call, (_, event_id) in self._in_doubt.items()}
            Window.change(window.key, batches=batches)

    def returned(self, last_event_id: int, meta: Mapping[str, Any]) -> None:
        if self._link.call_id(meta) not in self._in_doubt:
            super().returned(last_event_id, meta)

    def ack_what_was_seen(self, call_began: float) -> None:
        window = self._link.window() if self._in_doubt else None
        with self._lock:
            if window and window.own_batch in self._in_doubt:
                self._returned.append(self._in_doubt.pop(window.own_batch))
        super().ack_what_was_seen(call_began)


@dataclass
class _OpenWindow:
    poll: WakePoll
    # The latest caller, with the token and session that it is for.
    caller: tuple[tuple[str, str], Caller] | None = None


class WindowCallers:
    """The callers of a known client. Each call looks its agent up, since a resume can change it."""

    def __init__(self, links: WindowLinks, options: JoinOptions) -> None:
        self._links, self._options = links, options
        self._lock = threading.Lock()
        self._windows: dict[WindowLink, _OpenWindow] = {}

    def start(self) -> None:
        if link := self._links.start():
            self._opened(link)

    def introduce(self, meta: Mapping[str, Any]) -> None:
        link = self._links.link_for(meta)
        link.caller(meta)
        self._opened(link)

    def link_for(self, meta: Mapping[str, Any]) -> WindowLink:
        return self._links.link_for(meta)

    def seat_for(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> Caller:
        link = self._links.link_for(meta)
        window = link.caller(meta)
        if link.is_subagent(window, meta, arguments):
            # No poll is started: a subagent's bridge may be its own, and end before the window.
            client = Client(joined(window, self._options, CONNECTION).token, **CONNECTION)
            caller: Caller = _SubagentCaller(client)
        else:
            caller = self._own_caller(link, window)
        caller.client.folder = Path(window.folder) if window.folder else None
        return caller

    def _own_caller(self, link: WindowLink, window: Window) -> Caller:
        opened = self._opened(link)
        token = joined(window, self._options, CONNECTION).token
        # A new session gets a new caller, so that it never acks what only the last one was shown.
        context = (token, window.session)
        with self._lock:
            if opened.caller is None or opened.caller[0] != context:
                client = Client(token, **CONNECTION)
                opened.caller = (context, _WindowCaller(client, self._options, link))
            return opened.caller[1]

    def stop(self) -> None:
        for link, opened in self._windows.items():
            if link.window():
                opened.poll.leave()

    def _opened(self, link: WindowLink) -> _OpenWindow:
        with self._lock:
            if link not in self._windows:
                opened = _OpenWindow(WakePoll(link, self._options))
                kept = {each: was for each, was in self._windows.items() if not each.is_gone}
                self._windows = kept | {link: opened}
                threading.Thread(target=opened.poll.run, daemon=True).start()
            return self._windows[link]


def callers_for(client: str, options: JoinOptions) -> Callers:
    links = links_of(client)
    return WindowCallers(links, options) if links else PullCaller(client, *options)
