"""Who may do what, and who sees which records."""

from collections.abc import Callable
from typing import Any, NamedTuple

from intentd.kernel.records import Participant
from intentd.kernel.world import State
from intentd.protocol.problems import Refusal
from intentd.store.records import R, Record


def require_owner(sender: Participant, action: str) -> None:
    if not sender.is_owner:
        raise Refusal(
            "not_permitted",
            f"Only the owner may {action}.",
            "If it needs doing, tell the owner why in a message.",
        )


def require_user(sender: Participant, action: str) -> None:
    """The owner, or an invited person."""
    if not sender.is_person:
        require_owner(sender, action)


def keeps(user: Participant, other: Participant | None) -> bool:
    """Whether `user` manages `other`: the owner manages all, and a person their own agents."""
    return user.is_owner or (other is not None and other.person == user.name)


def require_keeper(state: State, sender: Participant, name: str, action: str) -> None:
    """The answer is the same whether or not `name` exists."""
    require_user(sender, action)
    if not keeps(sender, state.roster().get(name)):
        raise Refusal(
            "not_permitted",
            f"You may {action} only for your own agents, and {name} is not one of them.",
            "If it needs doing, tell the owner why in a message.",
        )


def passes_walls(participant: Participant) -> bool:
    return participant.kind == "human" and not participant.projects


def _lets_in(one: Participant, other: Participant) -> bool:
    if not one.confined_to:
        return True
    return passes_walls(other) or any(project in one.confined_to for project in other.projects)


def may_meet(one: Participant, other: Participant) -> bool:
    """Confinement is a wall both ways. Only humans of no project, such as the owner, pass it."""
    return _lets_in(one, other) and _lets_in(other, one)


def sees_participant(reader: Participant, other: Participant) -> bool:
    together = None in (reader.project, other.project) or reader.project == other.project
    return together and may_meet(reader, other)


# Who sees the records of a kind. Everyone sees those of a kind that is not here.
SEES: dict[type[Record], Callable[[State, Participant, Any], bool]] = {
    Participant: lambda _, reader, other: may_meet(reader, other)
}


class Named(NamedTuple):
    shape: type[Record]
    # An intent that names another record is about this one too, if that record has its id.
    is_implied: bool


NAMED_BY: dict[str, Named] = {}


def declare_named(
    shape: type[R],
    field: str,
    sees: Callable[[State, Participant, R], bool],
    *,
    is_implied: bool = False,
) -> None:
    """Say which kind of record an envelope's `field` names, and who sees one."""
    NAMED_BY[field], SEES[shape] = Named(shape, is_implied), sees


def sees_named(state: State, reader: Participant, field: str, identifier: str) -> bool:
    """For a subject that has the id of a later subject's record."""
    shape = NAMED_BY[field].shape
    return SEES[shape](state, reader, state.require(shape, identifier))
