"""Who gets an intent."""

from collections.abc import Mapping
from typing import Protocol

from intentd.kernel.records import Participant, Project
from intentd.kernel.rights import may_meet, passes_walls, sees_participant
from intentd.kernel.world import State, union
from intentd.protocol.intents import Addressees
from intentd.protocol.names import WORKER_CLIENTS, WORKER_PREFIX, nearest, worker_client
from intentd.protocol.problems import Refusal, invalid


class HasMembers(Protocol):
    """A thread, as far as choosing its readers goes."""

    @property
    def project(self) -> str | None: ...

    @property
    def members(self) -> tuple[str, ...]: ...


def same_project(one: str | None, other: str | None) -> bool:
    return one is None or other is None or one.casefold() == other.casefold()


def known_project(state: State, typed: str | None) -> str | None:
    known = state.get(Project, typed.casefold()) if typed else None
    return known.name if known else typed


def serves(participant: Participant, project: str | None) -> bool:
    """Whether work of this project may come to it unasked. Work of none is in no confinement."""
    if not participant.confined_to:
        return same_project(project, participant.project)
    return project is not None and any(same_project(project, p) for p in participant.projects)


def is_within(participant: Participant, project: str | None) -> bool:
    allowed = participant.confined_to
    return not allowed or (project is not None and any(same_project(project, p) for p in allowed))


def _may_bring_in(sender: Participant, other: Participant, project: str | None) -> bool:
    """Having a project in common is no reason to show the confined the work of another."""
    is_own = sender.person is not None and sender.person == other.person
    return is_within(other, project) or passes_walls(sender) or is_own


def _kept_out(name: str) -> Refusal:
    return Refusal(
        "not_permitted",
        f"{name} is confined to other projects than this work's.",
        "Address someone else, or ask the owner to bring them in.",
    )


def require_within(sender: Participant, project: str | None) -> None:
    """The answer is the same whether or not the project exists."""
    if not is_within(sender, project):
        raise Refusal(
            "not_permitted",
            f"{sender.person or sender.name} is confined to {', '.join(sender.confined_to)}.",
            "Name one of those as the project.",
        )


def matches(to: Addressees, sender: Participant, candidate: Participant) -> bool:
    """Whether the selection in `to` takes in `candidate`."""
    project = to.project or sender.project
    return (
        to.selects
        and not candidate.retired
        and not (candidate.is_host or candidate.worker_of)
        and candidate.name != sender.name
        and (serves(candidate, project) or (project is None and bool(sender.confined_to)))
        and may_meet(sender, candidate)
        and (not to.roles or candidate.has_any_role(to.roles))
        and all(capability in candidate.capabilities for capability in to.capabilities)
    )


def resolve(
    state: State,
    sender: Participant,
    to: Addressees,
    thread: HasMembers | None = None,
    *,
    needed_roles: tuple[str, ...] = (),
) -> tuple[str, ...]:
    """Those named, then those selected who hold one of `needed_roles`. Perhaps nobody.

    `thread` is the one that they would be brought into, unless the intent starts its own.
    """
    if to.workers:
        raise invalid("A new worker can only be given a task.", "Request a task, or reassign one.")
    roster = state.roster()
    for name in to.participants:
        if name not in roster or not may_meet(sender, roster[name]):
            raise unknown_recipient(roster, sender, name)
    if to.project:
        require_within(sender, to.project)
    found = reached(state, sender, to, needed_roles) if to.selects else to.participants
    if thread is None and not to.project:
        return found
    project, members = (thread.project, thread.members) if thread else (to.project, ())
    admitted = [
        name for name in found if name in members or _may_bring_in(sender, roster[name], project)
    ]
    for name in to.participants:
        if name not in admitted:
            raise _kept_out(name)
    return tuple(admitted)


def reached(
    state: State, sender: Participant, to: Addressees, needed_roles: tuple[str, ...]
) -> tuple[str, ...]:
    """Like `resolve`, for a `to` that was accepted earlier. It never refuses."""
    roster = state.roster()
    named = [name for name in to.participants if may_meet(sender, roster[name])]
    selected = sorted(
        candidate.name
        for candidate in state.unretired()
        if matches(to, sender, candidate)
        and (not needed_roles or candidate.has_any_role(needed_roles))
    )
    return union(named, selected)


def route(
    state: State, sender: Participant, to: Addressees, thread: HasMembers | None = None
) -> tuple[str, ...]:
    recipients = resolve(state, sender, to, thread)
    if not recipients:
        raise no_recipients(sender, to, "See who is here, and choose from them.")
    return recipients


def project_for(state: State, sender: Participant, to: Addressees) -> str | None:
    """Where new work belongs: the project addressed, the sender's, or that of all its readers.

    `to` has been resolved before.
    """
    if project := known_project(state, to.project) or sender.project:
        return project
    roster = state.roster()
    readers = reached(state, sender, to, ()) if to.selects else to.participants
    projects = {roster[name].project for name in readers}
    return projects.pop() if len(projects) == 1 else None


def unknown_recipient(roster: Mapping[str, Participant], sender: Participant, name: str) -> Refusal:
    visible = [other for other in roster.values() if sees_participant(sender, other)]
    if any(name in other.roles for other in visible):
        hint = f"`{name}` is a role, not a name: select it with `roles` (role:{name})."
    elif name in (*WORKER_CLIENTS, "claude"):
        hint = new_worker_hint(worker_client(name))
        if same := [
            other.name
            for other in visible
            if other.client == worker_client(name) and not other.retired
        ]:
            hint += f" To use a window, address `{same[-1]}`."
    elif near := nearest(name, (other.name for other in visible)):
        hint = f"Did you mean `{near}`?"
    else:
        hint = "See who is here, and choose from them."
    return Refusal("unknown_recipient", f"Nobody is named `{name}`.", hint)


def new_worker_hint(client: str) -> str:
    return f"To start a worker, address a task to `{WORKER_PREFIX}{client}`."


def no_recipients(sender: Participant, to: Addressees, hint: str) -> Refusal:
    wanted = []
    if to.roles:
        wanted.append(f"has the role {' or '.join(to.roles)}")
    if to.capabilities:
        wanted.append(f"can do {' and '.join(to.capabilities)}")
    project = to.project or sender.project
    where = f" in project {project}" if project else ""
    return Refusal(
        "no_recipients", f"Nobody else{where} {' and '.join(wanted) or 'has joined'}.", hint
    )
