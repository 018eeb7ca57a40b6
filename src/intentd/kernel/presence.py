"""Who is there now. Outside the log: it decides who is nudged, never what is stored."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from msgspec import Struct

from intentd.kernel.clock import Clock
from intentd.kernel.records import Participant
from intentd.protocol.requests import Presence

_RECENTLY = timedelta(minutes=2)
_BETWEEN_POLLS = timedelta(seconds=5)
_MOST_WARNINGS_KEPT = 1000


@dataclass(slots=True)
class _Signs:
    requests: int = 0
    connections: int = 0
    last_request: datetime | None = None
    last_poll: datetime | None = None
    acted_at: datetime | None = None
    # The rest comes from a window's signals.
    closed: bool = False
    working_since: datetime | None = None
    rested_at: datetime | None = None
    shown: int = 0
    warned: set[tuple[int, str]] = field(default_factory=set)
    # Among brokers, the latest word on the window wins.
    signalled_ns: int = 0
    # The requests and connections that it has open on each other broker.
    elsewhere: dict[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def has_request(self) -> bool:
        return bool(self.requests) or any(requests for requests, _ in self.elsewhere.values())

    @property
    def is_connected(self) -> bool:
        return bool(self.connections) or any(opened for _, opened in self.elsewhere.values())


class LastSeen(Struct, array_like=True):
    """What one broker tells the others of a participant."""

    name: str
    requests: int
    connections: int
    last_seen: datetime | None
    last_request: datetime | None
    last_poll: datetime | None
    acted_at: datetime | None
    signalled_ns: int
    closed: bool
    working_since: datetime | None
    rested_at: datetime | None
    shown: int


class Attendance:
    """A request shows that a participant is at work. An open connection only shows that it is
    there, so it keeps a window from retiring but renews no lease.
    """

    def __init__(self, clock: Clock, last_seen: dict[str, datetime]) -> None:
        self._clock = clock
        self._last_seen = last_seen
        self._unsaved: set[str] = set()
        self._signs: defaultdict[str, _Signs] = defaultdict(_Signs)
        self._untold: set[str] = set()
        self._newly_closed: set[str] = set()
        self._others_awake_since: dict[str, datetime] = {}
        self._in_touch_since: datetime | None = None
        # Called for what other brokers should not hear of only with the next regular report.
        self.on_urgent_news: Callable[[], None] = lambda: None

    def request_began(self, name: str) -> None:
        self._arrive(name).requests += 1

    def request_ended(self, name: str) -> None:
        signs = self._signs[name]
        signs.requests -= 1
        signs.last_request = self._see(name)

    @contextmanager
    def connected(self, name: str) -> Iterator[None]:
        signs = self._arrive(name)
        signs.connections += 1
        try:
            yield
        finally:
            signs.connections -= 1
            self._see(name)

    @contextmanager
    def watching(self, name: str) -> Iterator[None]:
        """A window's standing poll. If it breaks off, the window has gone."""
        signs = self._signs[name]
        try:
            with self.connected(name):
                yield
        except BaseException as error:
            if not isinstance(error, Exception) and not signs.is_connected:
                self.close(name)
            raise
        signs.last_poll = self._clock.now()

    def open(self, name: str) -> None:
        """The window has a new context, which has seen nothing that the last one was shown."""
        signs = self._signal(name)
        signs.closed, signs.shown = False, 0
        signs.working_since = None
        signs.rested_at = signs.rested_at or self._clock.now() - _BETWEEN_POLLS
        signs.warned.clear()

    def work(self, name: str) -> None:
        signs = self._signal(name)
        signs.working_since = signs.acted_at = self._clock.now()

    def act(self, name: str) -> None:
        self._signs[name].acted_at = self._clock.now()
        self._untold.add(name)

    def rest(self, name: str) -> None:
        signs = self._signal(name)
        signs.working_since, signs.rested_at = None, self._clock.now()

    def close(self, name: str) -> None:
        self.rest(name)
        signs = self._signs[name]
        signs.closed, signs.shown, signs.last_poll = True, 0, None
        self._newly_closed.add(name)

    def take_newly_closed(self) -> set[str]:
        closed, self._newly_closed = self._newly_closed, set()
        return closed

    def show(self, name: str, event_id: int) -> None:
        self._signal(name).shown = event_id

    def shown(self, name: str) -> int:
        """The last item handed to the model, which the end of its turn will ack."""
        return self._of(name).shown

    def first_warning(self, name: str, reservation: int, path: str) -> bool:
        warned = self._signs[name].warned
        if (reservation, path) in warned:
            return False
        if len(warned) >= _MOST_WARNINGS_KEPT:
            warned.clear()
        warned.add((reservation, path))
        return True

    def presence(self, name: str) -> Presence:
        signs, now = self._of(name), self._clock.now()
        if signs.closed:
            return "offline"
        active = signs.has_request or _within(signs.last_request, now, _RECENTLY)
        if not (active or signs.is_connected or _within(signs.last_poll, now, _BETWEEN_POLLS)):
            return "offline"
        if signs.rested_at or signs.working_since:  # it says when its turns begin and end
            return "online" if signs.working_since else "idle"
        return "online" if active else "idle"

    def is_closed(self, who: Participant) -> bool:
        """Whether it is a window, and one that is not open."""
        return who.client is not None and self.presence(who.name) == "offline"

    def can_wake(self, name: str, *, closed: bool) -> bool:
        """Some clients say nothing when a turn is interrupted, so being busy wears off."""
        if closed:
            settled = self._clock.now() - self.awake_since() > _BETWEEN_POLLS
            return self.presence(name) == "offline" and (self._of(name).closed or settled)
        signs = self._of(name)
        return not signs.closed and not _within(signs.working_since, self._clock.now(), _RECENTLY)

    def awake_since(self) -> datetime:
        """Since when some broker that is still there has been within everyone's reach."""
        return min([self.own_awake_since(), *self._others_awake_since.values()])

    def own_awake_since(self) -> datetime:
        running_since = self._clock.awake_since()
        return max(running_since, self._in_touch_since or running_since)

    def wake_up(self) -> None:
        """The store was away, perhaps for all brokers. Those that it was not will say so."""
        self._in_touch_since = self._clock.now()
        self._others_awake_since = {}

    def forget_future(self) -> None:
        """The clock has been set back, and what was seen meanwhile was seen by now."""
        now = self._clock.now()
        for name in [name for name, seen in self._last_seen.items() if seen > now]:
            self._last_seen[name] = now
        for signs in self._signs.values():
            for sign in ("last_request", "last_poll", "acted_at", "working_since", "rested_at"):
                if (moment := getattr(signs, sign)) and moment > now:
                    setattr(signs, sign, now)
        self._in_touch_since = self._in_touch_since and min(self._in_touch_since, now)

    def last_request_at(self, name: str) -> datetime | None:
        signs = self._of(name)
        return self._clock.now() if signs.has_request else signs.last_request

    def last_present_at(self, name: str) -> datetime | None:
        signs = self._of(name)
        there = signs.has_request or signs.is_connected
        return self._clock.now() if there else self._last_seen.get(name)

    def last_acted_at(self, name: str) -> datetime | None:
        return self._of(name).acted_at

    def last_rested_at(self, name: str) -> datetime | None:
        return self._of(name).rested_at

    def take_unsaved(self) -> dict[str, datetime]:
        for name, signs in self._signs.items():
            if signs.connections:
                self._see(name)
        unsaved, self._unsaved = self._unsaved, set()
        return {name: self._last_seen[name] for name in unsaved}

    def tell_all_again(self) -> None:
        self._untold.update(self._signs)

    def take_untold(self) -> list[LastSeen]:
        untold, self._untold = self._untold, set()
        return [self._news_of(name, self._signs[name]) for name in untold]

    def _news_of(self, name: str, signs: _Signs) -> LastSeen:
        return LastSeen(
            name,
            signs.requests,
            signs.connections,
            self._last_seen.get(name),
            signs.last_request,
            signs.last_poll,
            signs.acted_at,
            signs.signalled_ns,
            signs.closed,
            signs.working_since,
            signs.rested_at,
            signs.shown,
        )

    def hear(self, broker: str, awake_since: datetime, seen: Sequence[LastSeen]) -> bool:
        """Take in another broker's report, and say whether a window has come to rest."""
        self._others_awake_since[broker] = awake_since
        came_to_rest = False
        for told in seen:
            signs = self._signs[told.name]
            signs.elsewhere[broker] = (told.requests, told.connections)
            if last_seen := _latest(self._last_seen.get(told.name), told.last_seen):
                self._last_seen[told.name] = last_seen
            signs.last_request = _latest(signs.last_request, told.last_request)
            signs.last_poll = _latest(signs.last_poll, told.last_poll)
            signs.acted_at = _latest(signs.acted_at, told.acted_at)
            if told.signalled_ns > signs.signalled_ns:
                signs.signalled_ns, signs.closed = told.signalled_ns, told.closed
                signs.working_since, signs.rested_at = told.working_since, told.rested_at
                signs.shown = told.shown
                came_to_rest |= told.working_since is None
        return came_to_rest

    def part_from(self, broker: str) -> None:
        """Whoever was on a broker that has gone was there until now, and needs time to move."""
        self._others_awake_since.pop(broker, None)
        for name, signs in self._signs.items():
            requests, connections = signs.elsewhere.pop(broker, (0, 0))
            if requests:
                signs.last_request = self._see(name)
            if connections:
                signs.last_poll = self._see(name)

    def _arrive(self, name: str) -> _Signs:
        signs = self._signs[name]
        self._untold.add(name)
        if signs.closed:
            self._signal(name).closed = False
        return signs

    def _signal(self, name: str) -> _Signs:
        signs = self._signs[name]
        signs.signalled_ns = max(signs.signalled_ns + 1, time.time_ns())
        self._untold.add(name)
        self.on_urgent_news()
        return signs

    def _of(self, name: str) -> _Signs:
        """It adds no entry for an unknown name, since readers call this from other threads."""
        return self._signs.get(name) or _Signs()

    def _see(self, name: str) -> datetime:
        now = self._last_seen[name] = self._clock.now()
        self._unsaved.add(name)
        self._untold.add(name)
        return now


def _latest(*moments: datetime | None) -> datetime | None:
    return max(filter(None, moments), default=None)


def _within(moment: datetime | None, now: datetime, span: timedelta) -> bool:
    return moment is not None and now - moment < span
