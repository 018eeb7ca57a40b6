"""Which agent a gate acts as, and in which folder: the same as its window's bridge."""

import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from intentd.agents.window.connecting import CONNECTION, given_token, join_by_pull
from intentd.agents.window.joining import JoinOptions, joined
from intentd.agents.window.link import SingleLink, WindowLink, WindowLinks, links_of
from intentd.agents.window.records import Agent, Window
from intentd.client import Client
from intentd.client.broker_start import ensure_broker


class Caller:
    """The agent that calls a tool. The broker is asked only when the window's records change."""

    def __init__(self, client: str, name: str | None) -> None:
        self._client, self._name = client, name
        self._links = _links(client, name)
        self._lock = threading.Lock()
        self._token = ""
        self._folder = str(Path.cwd())
        self._connected: dict[str, Client] = {}

    def identify(self, meta: Mapping[str, Any], *, afresh: bool = False) -> tuple[Client, str]:
        """The agent's client and current folder. Use `afresh` after a token was refused."""
        with self._lock:
            if afresh:
                self._connected.clear()
            window = self._links.link_for(meta).identify(meta) if self._links else None
            token = self._token_for(window)
            if token not in self._connected:
                # `Calls` starts the broker, so that it is no descendant of the gate.
                connection = CONNECTION | {"start_broker": False}
                self._connected[token] = Client(token, **connection)
            return self._connected[token], (window and window.folder) or self._own_folder()

    def _own_folder(self) -> str:
        with suppress(FileNotFoundError):  # the broker says so, if the provider needs the folder
            self._folder = str(Path.cwd())
        return self._folder

    def _token_for(self, window: Window | None) -> str:
        if window is None:
            if self._token not in self._connected:
                ensure_broker()
                with join_by_pull(self._client, self._name) as client:
                    self._token = client.token or ""
            return self._token
        agent = Agent.load(window.agent)
        if agent and agent.token in self._connected and not window.owed_context:
            return agent.token
        return joined(window, JoinOptions(self._name), CONNECTION).token


def _links(client: str, name: str | None) -> WindowLinks | None:
    """Where no window is known, the gates of one process are still one agent, with one taint."""
    links = links_of(client)
    if links and not (isinstance(links, SingleLink) and links.link.pid == os.getpid()):
        return links
    if name or given_token():
        return None
    # One process of an editor can have several projects open.
    folder = Path.cwd().stat().st_ino
    return SingleLink(
        WindowLink(client.replace(".", "-"), os.getppid(), f"{os.getppid()}-{folder}")
    )
