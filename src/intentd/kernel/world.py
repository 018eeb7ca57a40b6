"""What rules are given, and what they hand back."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import chain, filterfalse
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

from intentd.kernel.records import Counter, Participant, Timer
from intentd.protocol.intents import Addressees, Body, Intent, Priority
from intentd.settings import Settings
from intentd.store.entries import Entry
from intentd.store.records import R, Record

B = TypeVar("B", bound=Body, covariant=True)


class State(Protocol):
    def get(self, shape: type[R], key: Any) -> R | None: ...

    def require(self, shape: type[R], key: Any) -> R:
        """Get a record that the log guarantees to exist."""

    def find(self, shape: type[R], **columns: Any) -> Sequence[R]:
        """The records that have these values in indexed columns, in their view's order."""

    def roster(self) -> Mapping[str, Participant]:
        """For looking names up. Iterating reads every window that there has ever been."""

    def unretired(self) -> Sequence[Participant]:
        """The participants who are not retired, in the order in which they joined."""


class MutableState(State, Protocol):
    def put(self, record: Record) -> None: ...

    def drop(self, shape: type[Record], key: Any) -> None: ...


class World(Struct, frozen=True):
    state: State
    now: datetime
    settings: Settings
    rulebook: "Decides"


class Decides(Protocol):
    def decide(self, world: World, sender: Participant, intent: Intent) -> list[Entry]: ...


class Liveness(Protocol):
    """What the broker has observed outside the log. Only the rules of timers and wakes get it."""

    def awake_since(self) -> datetime: ...

    def last_request_at(self, name: str) -> datetime | None: ...

    def last_acted_at(self, name: str) -> datetime | None:
        """When it last sent an intent, or worked or typed in a window. Reading does not count."""

    def last_present_at(self, name: str) -> datetime | None: ...

    def last_rested_at(self, name: str) -> datetime | None:
        """When its window last ended a turn, or closed."""


class Proposal(Struct, Generic[B], frozen=True, kw_only=True):
    """An intent, with its sender and with the records that its envelope names."""

    sender: Participant
    body: B
    to: Addressees | None = None
    priority: Priority = "normal"
    named: Mapping[type[Record], Any] = {}
    sensitive: tuple[str, ...] = ()
    unmasked: B | None = None

    def about(self, shape: type[R]) -> R | None:
        """The record of this kind that the envelope names or implies."""
        return self.named.get(shape)


def next_id(state: State, prefix: str) -> str:
    counter = state.get(Counter, prefix)
    return f"{prefix}-{counter.last + 1 if counter else 1}"


def use_id(state: MutableState, identifier: str) -> None:
    prefix, _, number = identifier.rpartition("-")
    state.put(Counter(prefix, int(number)))


def set_timer(state: MutableState, kind: str, subject: str, due_at: datetime | None) -> None:
    if due_at is None:
        state.drop(Timer, (kind, subject))
    else:
        state.put(Timer(kind, subject, due_at))


def union(*groups: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain(*groups)))


def without(names: Sequence[str], *dropped: str) -> tuple[str, ...]:
    return tuple(filterfalse(dropped.__contains__, names))
