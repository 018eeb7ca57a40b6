"""The bridge's caller, for the clients whose windows we know."""

import os
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from intentd.agents.window.connecting import CONNECTION
from intentd.agents.window.joining import JoinOptions, joined
from intentd.agents.window.records import Window
from intentd.agents.window.turns import KEPT_UNREAD
from intentd.agents.window.wake_poll import Attending
from intentd.agents.window.waker import Door, Doors
from intentd.bridge.caller import Caller, Callers, PullCaller
from intentd.client import Client

_MOST_BATCHES = 20


class _AsideSeat(Caller):
    """For a subagent. What it reads of the inbox, its window has not read."""

    def as_given(self, batch: str) -> str:
        return f"{batch}\n{KEPT_UNREAD}"

    def showing(self, last_event_id: int, meta: Mapping[str, Any]) -> None:
        pass

    def returned(self, last_event_id: int, meta: Mapping[str, Any]) -> None:
        pass


class _WindowSeat(Caller):
    """Where a subagent's calls look like the window's, a batch counts as shown only once the
    callback after the call has said that it went to the window.
    """

    def __init__(self, client: Client, wishes: JoinOptions, door: Door) -> None:
        super().__init__(client, wishes.roles, wishes.capabilities)
        self._door = door
        # Call -> when it returned, and its last item.
        self._in_doubt: dict[str, tuple[float, int]] = {}

    def showing(self, last_event_id: int, meta: Mapping[str, Any]) -> None:
        call_id = self._door.call_id(meta)
        window = self._door.window() if call_id else None
        if not (window and window.has_callbacks):
            super().showing(last_event_id, meta)
            return
        with self._lock:
            latest = [*self._in_doubt.items(), (call_id, (time.monotonic(), last_event_id))]
            self._in_doubt = dict(latest[-_MOST_BATCHES:])
            batches = {call: event_id for call, (_, event_id) in self._in_doubt.items()}
            Window.change(window.key, batches=batches)

    def returned(self, last_event_id: int, meta: Mapping[str, Any]) -> None:
        if self._door.call_id(meta) not in self._in_doubt:
            super().returned(last_event_id, meta)

    def ack_what_was_seen(self, call_began: float) -> None:
        window = self._door.window() if self._in_doubt else None
        with self._lock:
            if window and window.own_batch in self._in_doubt:
                self._returned.append(self._in_doubt.pop(window.own_batch))
        super().ack_what_was_seen(call_began)


@dataclass
class _Place:
    attending: Attending
    # The seat of the last caller, with its token and session.
    seated: tuple[tuple[str, str], Caller] | None = None


class WindowSeating:
    """It looks its agent up on every call, since resuming a session can change who a window is."""

    def __init__(self, doors: Doors, wishes: JoinOptions) -> None:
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

    def seat_for(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> Caller:
        door = self._doors.door_for(meta)
        window = door.caller(meta)
        if door.is_aside(window, meta, arguments):
            # It gets no place: a subagent's bridge may be its own, and end before the window.
            client = Client(joined(window, self._wishes, CONNECTION).token, **CONNECTION)
            seat: Caller = _AsideSeat(client)
        else:
            seat = self._own_seat(door, window)
        seat.client.folder = Path(window.folder) if window.folder else None
        return seat

    def _own_seat(self, door: Door, window: Window) -> Caller:
        place = self._place_at(door)
        token = joined(window, self._wishes, CONNECTION).token
        # A new session gets a new seat, so that it never acks what only the last one was shown.
        context = (token, window.session)
        with self._lock:
            if place.seated is None or place.seated[0] != context:
                client = Client(token, **CONNECTION)
                place.seated = (context, _WindowSeat(client, self._wishes, door))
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


def seating_for(client: str, wishes: JoinOptions) -> Callers:
    doors = doors_of(client)
    return WindowSeating(doors, wishes) if doors else PullCaller(client, *wishes)


def doors_of(client: str) -> Doors | None:
    if os.name != "posix":
        return None
    if client == "claude-code":
        from intentd.agents.claude_code.waker import find_doors
    elif client == "codex":
        from intentd.agents.codex.waker import find_doors
    elif client == "opencode":
        from intentd.agents.opencode.waker import find_doors
    else:
        return None
    return find_doors()
