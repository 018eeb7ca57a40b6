"""Declaring which kinds of event change a subject's records."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from intentd.kernel.world import Entry, MutableState
from intentd.protocol.facts import Facts

Change = Callable[[MutableState, Entry, Any], None]
C = TypeVar("C", bound=Change)


class Evolver(NamedTuple):
    change: Change
    # It passes over an entry that lacks this id.
    having: str | None


class Evolvers:
    """Those of one subject. Only the one declared for its nearest class acts on an event."""

    def __init__(self) -> None:
        self._by_kind: dict[type, Evolver] = {}

    def on(self, *kinds: type[Facts], having: str | None = None) -> Callable[[C], C]:
        def declare(change: C) -> C:
            assert self._by_kind.keys().isdisjoint(kinds)
            self._by_kind |= dict.fromkeys(kinds, Evolver(change, having))
            return change

        return declare

    def of(self, kind: type[Facts]) -> Evolver | None:
        return next(filter(None, map(self._by_kind.get, kind.__mro__)), None)
