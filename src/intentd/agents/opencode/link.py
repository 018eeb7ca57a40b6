"""Finding the OpenCode window that calls a tool, and waking it through our plugin."""

import os
import socket
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from intentd.agents.opencode import CLIENT, hosting
from intentd.agents.window import processes
from intentd.agents.window.callback import identifier
from intentd.agents.window.link import WakeFailed, WindowLink, WindowLinks, standalone
from intentd.agents.window.records import Host, Window, key_of

_ANSWER_SECONDS = 30
_SESSION = "ai.opencode/sessionID"


class OpenCodeLink(WindowLink):
    """The link of a bridge that one window started: any of version 1, or version 2's own."""

    def start(self) -> WindowLink:
        _take_callbacks()
        return self

    def link_for(self, meta: Mapping[str, Any]) -> WindowLink:
        return self

    def is_subagent(
        self, window: Window, meta: Mapping[str, Any], arguments: dict[str, Any]
    ) -> bool:
        """Version 1 names no session in a call, so the plugin adds this argument."""
        return bool(arguments.pop("intentd_aside", False))

    def can_wake(self, window: Window) -> bool:
        return window.attended and bool(window.inbox)

    def wake(self, window: Window, notice: str) -> None:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_ANSWER_SECONDS)
            connection.connect(window.inbox)
            connection.sendall(f"{notice}\n".encode())
            if connection.recv(16) != b"ok\n":
                raise WakeFailed("OpenCode did not take the prompt")


class _HostedLink(WindowLink):
    """The way from version 2's service to a window, or to a headless run."""

    def __init__(self, pid: int, window_id: str, conversation: str) -> None:
        super().__init__(CLIENT.name, pid, window_id)
        self._conversation = conversation
        self.has_own_bridge = window_id != hosting.run_id(conversation)
        self._was_open = False

    def window(self) -> Window | None:
        """A run is over with its turn, though the service lives on."""
        found = super().window()
        self.is_gone = self.is_gone or (self._was_open and found is None)
        self._was_open = found is not None
        return found

    def is_subagent(
        self, window: Window, meta: Mapping[str, Any], arguments: dict[str, Any]
    ) -> bool:
        return meta.get(_SESSION) != window.session

    def _session(self, meta: Mapping[str, Any]) -> str:
        return self._conversation


class _HostedLinks:
    """The links of a bridge or a gate that version 2's service started for a whole folder."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._lock = threading.Lock()
        self._links: dict[str, _HostedLink] = {}

    def start(self) -> None:
        _take_callbacks()

    def link_for(self, meta: Mapping[str, Any]) -> WindowLink:
        session, key = identifier(dict(meta), _SESSION), key_of(CLIENT.name, self._pid)
        host = Host.load(key) or Host(key)
        conversation, window = host.conversation_of(session), host.window_of(session)
        if not session:  # it names none when it fetches a resource or a prompt
            window = hosting.likely_caller(str(Path.cwd()))
        if window:
            pid, window_id = window.pid, window.key.removeprefix(f"{CLIENT.name}-")
        else:
            pid, window_id = self._pid, hosting.run_id(conversation)
        with self._lock:
            self._links = {k: link for k, link in self._links.items() if not link.is_gone}
            if window_id not in self._links:
                self._links[window_id] = _HostedLink(pid, window_id, conversation)
            return self._links[window_id]


def _take_callbacks() -> None:
    if path := os.environ.get("INTENTD_OPENCODE_SOCKET"):
        from intentd.agents.opencode import callback_socket  # here, since a gate takes none

        callback_socket.serve(path)


def _ancestor(pid: str) -> int | None:
    return int(pid) if pid.isdecimal() and int(pid) in processes.ancestors() else None


def find_links() -> WindowLinks:
    # The plugin gives these to its own servers alone, so nothing in a window's shell has them.
    window_id = os.environ.get("INTENTD_OPENCODE_BRIDGE", "")
    if owner := _ancestor(window_id.partition("-")[0]):
        return OpenCodeLink(CLIENT.name, owner, window_id)
    if host := _ancestor(os.environ.get("INTENTD_OPENCODE_HOST", "")):
        return _HostedLinks(host)
    return standalone(CLIENT.name)
