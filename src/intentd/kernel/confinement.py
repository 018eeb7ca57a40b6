"""The state as a confined participant's intents find it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from intentd.kernel import rights
from intentd.kernel.records import Participant
from intentd.kernel.world import State, World
from intentd.store.records import R, Record


def world_of(world: World, sender: Participant) -> World:
    """What lies outside does not exist there, so no rule's refusal can give it away."""
    if not sender.confined_to:
        return world
    return replace(world, state=_ConfinedState(world.state, sender))


class _Acquaintances(Mapping[str, Participant]):
    """Subscripting, like `State.require`, is for a name that the log guarantees: it finds all."""

    def __init__(self, everyone: Mapping[str, Participant], sender: Participant) -> None:
        self._everyone, self._sender = everyone, sender

    def __getitem__(self, name: str) -> Participant:
        return self._everyone[name]

    def __contains__(self, name: Any) -> bool:
        return name in self._everyone and rights.may_meet(self._sender, self._everyone[name])

    def get(self, name: str, default: Any = None) -> Any:
        return self._everyone[name] if name in self else default

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, self._everyone)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _ConfinedState:
    def __init__(self, whole: State, sender: Participant) -> None:
        self._whole, self._sender = whole, sender

    def get(self, shape: type[R], key: Any) -> R | None:
        record = self._whole.get(shape, key)
        return record if record is not None and self._shows(record) else None

    def require(self, shape: type[R], key: Any) -> R:
        return self._whole.require(shape, key)

    def find(self, shape: type[R], **columns: Any) -> Sequence[R]:
        return [each for each in self._whole.find(shape, **columns) if self._shows(each)]

    def roster(self) -> Mapping[str, Participant]:
        return _Acquaintances(self._whole.roster(), self._sender)

    def unretired(self) -> Sequence[Participant]:
        return [each for each in self._whole.unretired() if self._shows(each)]

    def _shows(self, record: Record) -> bool:
        sees = rights.SEES.get(type(record))
        return sees is None or sees(self._whole, self._sender, record)
