"""The bridge's caller, for the clients whose windows we know."""

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from intentd.adapters.bridge.seat import PullSeating, Seat, Seating
from intentd.adapters.connecting import CONNECTION
from intentd.adapters.windows.attending import Attending
from intentd.adapters.windows.door import Door, Doors
from intentd.adapters.windows.joining import Wishes, joined
from intentd.client import Client


@dataclass
class _Place:
    attending: Attending
    # The seat of the last caller, with its token and session.
    seated: tuple[tuple[str, str], Seat] | None = None


class WindowSeating:
    """It looks its agent up on every call, since resuming a session can change who a window is."""

    def __init__(self, doors: Doors, wishes: Wishes) -> None:
        self._doors, self._wishes = doors, wishes
        self._lock = threading.Lock()
        self._places: dict[Door, _Place] = {}

    def start(self) -> None:
        if door := self._doors.start():
            self._place_at(door)

    def introduce(self, meta: Mapping[str, Any]) -> None:
        door = self._doors.door_for(meta)
        door.caller(meta)
        self._place_at(door)

    def seat_for(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> Seat:
        door = self._doors.door_for(meta)
        window, place = door.caller(meta), self._place_at(door)
        token = joined(window, self._wishes, CONNECTION).token
        # A new session gets a new seat, so that it never acks what only the last one was shown.
        context = (token, window.session)
        with self._lock:
            if place.seated is None or place.seated[0] != context:
                client, wishes = Client(token, **CONNECTION), self._wishes
                place.seated = (context, Seat(client, wishes.roles, wishes.capabilities))
            return place.seated[1]

    def stop(self) -> None:
        for door, place in self._places.items():
            if door.window():
                place.attending.leave()

    def _place_at(self, door: Door) -> _Place:
        with self._lock:
            if door not in self._places:
                place = _Place(Attending(door, self._wishes))
                kept = {each: was for each, was in self._places.items() if not each.is_gone}
                self._places = kept | {door: place}
                threading.Thread(target=place.attending.run, daemon=True).start()
            return self._places[door]


def seating_for(client: str, wishes: Wishes) -> Seating:
    doors = doors_of(client)
    return WindowSeating(doors, wishes) if doors else PullSeating(client, *wishes)


def doors_of(client: str) -> Doors | None:
    if os.name != "posix":
        return None
    if client == "claude-code":
        from intentd.adapters.claude_code.door import find_doors
    elif client == "codex":
        from intentd.adapters.codex.door import find_doors
    elif client == "opencode":
        from intentd.adapters.opencode.door import find_doors
    else:
        return None
    return find_doors()
