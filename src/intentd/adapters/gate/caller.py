"""Who a gate speaks as: the agent that its window's bridge is, or would be."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from intentd.adapters.broker_start import ensure_broker
from intentd.adapters.connecting import CONNECTION, given_token, join_by_pull
from intentd.adapters.windows.door import Door, Doors, OneDoor
from intentd.adapters.windows.joining import Wishes, joined
from intentd.adapters.windows.records import Agent
from intentd.adapters.windows.seating import doors_of
from intentd.client import Client


class Caller:
    """It asks the broker nothing while the files say that the window is who it was."""

    def __init__(self, client: str, name: str | None) -> None:
        self._client, self._name = client, name
        self._doors = _doors(client, name)
        self._lock = threading.Lock()
        self._token = ""
        self._connected: dict[str, Client] = {}

    def client_for(self, meta: Mapping[str, Any], *, afresh: bool = False) -> Client:
        """`afresh` is for when the broker has refused the token."""
        with self._lock:
            if afresh:
                self._connected.clear()
            token = self._token_for(meta)
            if token not in self._connected:
                # `Calls` starts the broker, so that it is no descendant of the gate.
                connection = CONNECTION | {"start_broker": False}
                self._connected[token] = Client(token, **connection)
            return self._connected[token]

    def _token_for(self, meta: Mapping[str, Any]) -> str:
        if self._doors is None:
            if self._token not in self._connected:
                ensure_broker()
                with join_by_pull(self._client, self._name) as client:
                    self._token = client.token or ""
            return self._token
        window = self._doors.door_for(meta).identify(meta)
        agent = Agent.load(window.agent)
        if agent and agent.token in self._connected and not window.owed_context:
            return agent.token
        return joined(window, Wishes(self._name), CONNECTION).token


def _doors(client: str, name: str | None) -> Doors | None:
    """Where no window is known, the gates of one process are still one agent, with one taint."""
    doors = doors_of(client)
    if doors and not (isinstance(doors, OneDoor) and doors.door.pid == os.getpid()):
        return doors
    if name or given_token() or os.name != "posix":
        return None
    # One process of an editor can have several projects open.
    folder = Path.cwd().stat().st_ino
    return OneDoor(Door(client.replace(".", "-"), os.getppid(), f"{os.getppid()}-{folder}"))
