"""Sharing the broker's connections, so that no token can lock another out.

Anyone may use all that are free. When none is, whoever holds the most gives one up. A connection
that has shown no token waits in a queue of its own, and never displaces one that has.
"""

from typing import NamedTuple, Protocol

from intentd.kernel.identity import Outsider, RunnerOf
from intentd.kernel.records import Participant
from intentd.protocol.names import OWNER

_MOST_WITHOUT_TOKEN = 256


class Holder(NamedTuple):
    """Those of a `group` count together, since one token can make any number of them.

    Of two that hold as many, the one that `joined` later gives way.
    """

    group: str
    name: str
    joined: int = 0


def holder_of(caller: Participant | Outsider | RunnerOf | None) -> Holder:
    if isinstance(caller, RunnerOf):
        return Holder(f"runner:{caller.person.name}", "")
    if caller is None:
        return Holder("agents", "the join token")
    if isinstance(caller, Outsider):
        return Holder(f"host:{caller.provider_id}", caller.session_id or "")
    person = caller.name if caller.kind == "human" else caller.person
    is_home_agent = caller.kind != "human" and person in (None, OWNER)
    return Holder("agents" if is_home_agent else f"person:{person}", caller.name, caller.event_id)


class Held(Protocol):
    @property
    def is_spare(self) -> bool:
        """Whether it is idle, or the broker is waiting for its client."""

    def give_way(self) -> None:
        """Close, and `leave` at once."""


class Shares:
    """Every dict here stands for a set that keeps its order, oldest first."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._room_without_token = min(max(most // 16, 2), _MOST_WITHOUT_TOKEN)
        self._without_token: dict[Held, None] = {}
        self._holders: dict[Held, Holder] = {}
        self._groups: dict[str, dict[Holder, dict[Held, None]]] = {}
        self._group_sizes: dict[str, int] = {}

    @property
    def is_full(self) -> bool:
        return len(self._holders) >= self._most

    def enter(self, connection: Held) -> None:
        self._without_token[connection] = None
        while len(self._without_token) > self._room_without_token + self._most - len(self._holders):
            next(iter(self._without_token)).give_way()

    def claim(self, connection: Held, holder: Holder) -> None:
        is_open = connection in self._holders or connection in self._without_token
        if self._holders.get(connection) == holder or not is_open:
            return
        self.leave(connection)
        if self.is_full:
            self._least_needed().give_way()
        self._holders[connection] = holder
        self._groups.setdefault(holder.group, {}).setdefault(holder, {})[connection] = None
        self._group_sizes[holder.group] = self._group_sizes.get(holder.group, 0) + 1

    def _least_needed(self) -> Held:
        group = self._groups[max(self._group_sizes, key=self._group_sizes.__getitem__)]
        _, held = max(group.items(), key=lambda each: (len(each[1]), each[0].joined))
        return next((each for each in held if each.is_spare), None) or next(reversed(held))

    def leave(self, connection: Held) -> None:
        self._without_token.pop(connection, None)
        if (holder := self._holders.pop(connection, None)) is None:
            return
        group = self._groups[holder.group]
        del group[holder][connection]
        self._group_sizes[holder.group] -= 1
        if not group[holder]:
            del group[holder]
        if not group:
            del self._groups[holder.group], self._group_sizes[holder.group]
