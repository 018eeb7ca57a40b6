"""How a bridge or a gate finds the window that started it, and how a bridge wakes that window."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from intentd.agent_shell import CLIENT_NAMES, WORKER_VARIABLE, client_named
from intentd.agents.window import identifying, processes
from intentd.agents.window.news_watch import NewsWatch
from intentd.agents.window.records import Window, key_of


class WakeFailed(Exception):
    pass


class WindowLink:
    """The way to one window. The default: one process for each window, and no way to wake it."""

    def __init__(self, client: str, pid: int, identifier: object = None) -> None:
        self.client, self.pid = client, pid
        self._identifier = identifier or pid
        self._started = processes.started(pid)
        # Set when it will never lead to a window again.
        self.is_gone = False
        self._news = NewsWatch()
        # Whether another bridge shows that the window is open, and wakes it.
        self.has_own_bridge = False

    def window(self) -> Window | None:
        """The window that this bridge answers for now, once something has shown it to be one.

        Clients also start a bridge merely to list its tools, and that must not join anybody.
        """
        found = Window.load(key_of(self.client, self._identifier))
        return found if found and found.started == self._started else None

    def identify(self, meta: Mapping[str, Any]) -> Window:
        """The window that calls a tool, even if no callback has run in it."""
        return self.window() or identifying.register(self._describe(meta))

    def caller(self, meta: Mapping[str, Any]) -> Window:
        """Like `identify`, for the bridge. A link may start watching the window here."""
        return self.identify(meta)

    def is_subagent(
        self, window: Window, meta: Mapping[str, Any], arguments: dict[str, Any]
    ) -> bool:
        """Whether the caller is known to be a subagent, or a conversation that the window has left.

        It may take its own keys out of `arguments`.
        """
        return False

    def call_id(self, meta: Mapping[str, Any]) -> str:
        """The call's id, if only the callback after a call can tell whether a subagent made it."""
        return ""

    def call_back(self, event: dict[str, Any], meta: Mapping[str, Any]) -> dict[str, Any] | None:
        """Answer one of the client's `bridge_events`, as `intentd callback` would."""
        return None

    def can_wake(self, window: Window) -> bool:
        return False

    def wake(self, window: Window, notice: str) -> None:
        raise WakeFailed(f"{self.client} has no route for it")

    def idle_since(self) -> float | None:
        """When the client itself last went idle, if it is idle and says so."""
        return None

    def _describe(self, meta: Mapping[str, Any]) -> Window:
        return identifying.describe(
            self.client,
            self._identifier,
            self.pid,
            session=self._session(meta),
            folder=str(Path.cwd()),
            attended=self._is_attended(),
        )

    def _session(self, meta: Mapping[str, Any]) -> str:
        return ""

    def _is_attended(self) -> bool:
        return False


class WindowLinks(Protocol):
    """All the links of one bridge. Some clients share a bridge among several windows."""

    def start(self) -> WindowLink | None:
        """The link that is known before any call, if there is one. This must not block."""

    def link_for(self, meta: Mapping[str, Any]) -> WindowLink: ...


class SingleLink(NamedTuple):
    link: WindowLink

    def start(self) -> WindowLink:
        return self.link

    def link_for(self, meta: Mapping[str, Any]) -> WindowLink:
        return self.link


def standalone(client: str) -> SingleLink:
    """A link for a bridge that the client did not start. The bridge counts as its own window."""
    return SingleLink(WindowLink(client, os.getpid()))


def links_of(client: str) -> WindowLinks | None:
    """None for a client whose windows intentd cannot tell apart, and in a worker."""
    if client not in CLIENT_NAMES or WORKER_VARIABLE in os.environ:
        return None
    links: WindowLinks | None = client_named(client).part("link").find_links()
    return links
