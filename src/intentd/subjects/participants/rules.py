"""Joining, being invited, changing roles, retiring and returning."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import count

from msgspec.structs import replace

from intentd.kernel.records import Participant, Project, Timer
from intentd.kernel.routing import known_project, require_within
from intentd.kernel.rules import Rules
from intentd.kernel.world import Liveness, MutableState, State, World, set_timer, union
from intentd.protocol import facts as f
from intentd.protocol.names import (
    APPROVER,
    BROKER,
    DEFAULT_WINDOW_ROLE,
    OWNER,
    agent_name,
    new_name,
)
from intentd.protocol.problems import Refusal, invalid, not_found
from intentd.protocol.requests import Invitation, ParticipantChange, Registration
from intentd.store.entries import Entry
from intentd.store.records import Record
from intentd.store.views import view

rules = Rules()

RETIRE_TIMER = "retire"

# Time for open windows to reconnect after the broker was down or asleep.
RECONNECT_GRACE = timedelta(minutes=1)
_RESERVED_NAMES = (BROKER, "all")
# A person's name is short, since the name of each of their agents begins with it.
_LONGEST_PERSON_NAME = 32


@view("window_numbers", key="stem TEXT", columns="taken_up_to INTEGER")
class WindowNumbers(Record, frozen=True):
    """The windows' names from `STEM-1` to this number are all in use."""

    stem: str
    taken_up_to: int


def named(state: State, name: str) -> Participant:
    participant = state.roster().get(name)
    if participant is None:
        raise not_found("participant", name)
    return participant


def not_a_host(state: State, name: str) -> Participant:
    """A host has no roles or tokens as a participant: either would be a way around the gateway."""
    participant = named(state, name)
    if participant.is_host:
        raise Refusal("wrong_state", f"{name} is a host.", "Manage it as a provider.")
    return participant


def _save(state: MutableState, entry: Entry, participant: Participant) -> None:
    state.put(participant)
    if participant.client:
        set_timer(state, RETIRE_TIMER, participant.name, None if participant.retired else entry.at)


# --- Joining ---


def found_owner(state: State) -> list[Entry]:
    """Register the owner, on a home's first start."""
    if OWNER in state.roster():
        return []
    facts = f.ParticipantRegistered(
        participant_id=OWNER, participant_kind="human", roles=(APPROVER,), capabilities=()
    )
    return [Entry(facts=facts)]


def register(
    world: World, wanted: Registration, *, by_owner: bool, person: Participant | None = None
) -> Entry:
    """With a `person`, the new participant is that person's agent."""
    roles = wanted.roles or ((DEFAULT_WINDOW_ROLE,) if wanted.client else ())
    if not by_owner:
        _require_unprivileged(world, wanted.kind, roles)
    stem = (wanted.client or "").removesuffix("-code")[:50]
    name = _full_name(person, wanted.participant_id or stem)
    if not wanted.participant_id:
        name = _full_name(person, f"{stem}-{_first_free_number(world.state, name)}")
    require_free(world.state, name, person)
    project = known_project(world.state, wanted.project)
    if person and project:
        require_within(person, project)
    facts = f.ParticipantRegistered(
        participant_id=name,
        participant_kind=wanted.kind,
        roles=roles,
        capabilities=wanted.capabilities,
        client=wanted.client,
        branch=wanted.branch,
        person=person.name if person else None,
    )
    return Entry(
        facts=facts,
        sender=OWNER if by_owner else name,
        project=project or (person.project if person else None),
    )


def _require_unprivileged(world: World, kind: str, roles: tuple[str, ...]) -> None:
    deciding = (APPROVER, *world.settings.policy.approve_roles)
    if kind != "agent":
        detail = "The join token registers agents only."
    elif role := next((role for role in roles if role in deciding), None):
        detail = f"The join token cannot give the role `{role}`, which may approve."
    else:
        return
    raise Refusal("not_permitted", detail, "Join as an agent with another role.")


def require_free(state: State, name: str, person: Participant | None = None) -> None:
    """The names that begin with a person's own are kept for that person's agents."""
    roster = state.roster()
    namesake = roster.get(name.partition(".")[0])
    is_anothers = namesake is not None and namesake.is_person and namesake != person
    if name in roster or name in _RESERVED_NAMES or is_anothers:
        raise Refusal("name_taken", f"The name `{name}` is in use.", "Choose another name.")


def _full_name(person: Participant | None, name: str) -> str:
    try:
        return new_name(agent_name(person.name, name)) if person else name
    except ValueError as error:
        raise invalid(f"{error}.") from None


def _first_free_number(state: State, stem: str) -> int:
    numbers = state.get(WindowNumbers, stem)
    candidates = count(numbers.taken_up_to + 1 if numbers else 1)
    return next(each for each in candidates if f"{stem}-{each}" not in state.roster())


def invite(world: World, wanted: Invitation) -> list[Entry]:
    """Inviting registers the participant, so its name is kept and its inbox fills meanwhile."""
    name = wanted.participant_id
    expires_at = world.now + timedelta(seconds=wanted.ttl_seconds)
    facts = f.ParticipantInvited(participant_id=name, expires_at=expires_at)
    invited = Entry(facts=facts, sender=OWNER, private=True)
    if not wanted.again:
        return [_register_invited(world.state, wanted), invited]
    known = not_a_host(world.state, name)
    if known.kind == "human" and not (known.is_person or known.is_owner):
        raise Refusal(
            "wrong_state", f"{name} joined without an invitation.", "Invite a new name instead."
        )
    return [invited]


def _register_invited(state: State, wanted: Invitation) -> Entry:
    name, is_person = wanted.participant_id, wanted.kind == "human"
    if is_person and ("." in name or len(name) > _LONGEST_PERSON_NAME):
        raise invalid(f"A person's name has up to {_LONGEST_PERSON_NAME} characters, and no dot.")
    if name in state.roster():
        raise Refusal(
            "name_taken",
            f"The name `{name}` is in use.",
            "Choose another name. To give that same participant a new code, say `again`.",
        )
    require_free(state, name)
    spelt = {each.casefold(): known_project(state, each) or each for each in wanted.projects}
    projects = tuple(spelt.values())
    facts = f.ParticipantRegistered(
        participant_id=name,
        participant_kind=wanted.kind,
        roles=wanted.roles,
        capabilities=(),
        person=name if is_person else None,
        confined_to=projects,
    )
    return Entry(facts=facts, sender=OWNER, project=projects[0] if len(projects) == 1 else None)


@rules.evolve(f.ParticipantRegistered)
def _on_registered(state: MutableState, entry: Entry, facts: f.ParticipantRegistered) -> None:
    person = state.roster().get(facts.person) if facts.person else None
    participant = Participant(
        name=facts.participant_id,
        event_id=entry.event_id,
        kind=facts.participant_kind,
        roles=facts.roles,
        capabilities=facts.capabilities,
        project=entry.project,
        client=facts.client,
        branch=facts.branch,
        person=facts.person,
        confined_to=person.confined_to if person else facts.confined_to,
        worker_of=facts.worker_of,
    )
    _save(state, entry, participant)
    for project in participant.projects:
        if state.get(Project, project.casefold()) is None:
            state.put(Project(project.casefold(), project))
    stem, _, number = participant.name.rpartition("-")
    if number.isdigit():
        state.put(WindowNumbers(stem, _first_free_number(state, stem) - 1))


# --- Roles and branches ---


def change(state: State, name: str, wanted: ParticipantChange) -> Entry:
    participant = not_a_host(state, name)
    roles = participant.roles if wanted.roles is None else wanted.roles
    capabilities = participant.capabilities if wanted.capabilities is None else wanted.capabilities
    if participant.is_owner and APPROVER not in roles:
        raise invalid("`roles` must keep `approver` for the owner.")
    facts = f.ParticipantChanged(participant_id=name, roles=roles, capabilities=capabilities)
    return Entry(facts=facts, sender=OWNER, project=participant.project)


@rules.evolve(f.ParticipantChanged)
def _on_changed(state: MutableState, entry: Entry, facts: f.ParticipantChanged) -> None:
    before = named(state, facts.participant_id)
    _save(state, entry, replace(before, roles=facts.roles, capabilities=facts.capabilities))


def move_branch(state: State, name: str, branch: str | None) -> list[Entry]:
    participant = named(state, name)
    if branch is None or branch == participant.branch:
        return []
    facts = f.BranchChanged(participant_id=name, branch=branch)
    return [Entry(facts=facts, sender=name, project=participant.project)]


@rules.evolve(f.BranchChanged)
def _on_branch(state: MutableState, entry: Entry, facts: f.BranchChanged) -> None:
    _save(state, entry, replace(named(state, facts.participant_id), branch=facts.branch))


# --- Tokens, which are stored outside the log ---


def issue_token(state: State, name: str, by: str = OWNER) -> Entry:
    not_a_host(state, name)
    return Entry(facts=f.TokenIssued(participant_id=name), sender=by, private=True)


def revoke_tokens(state: State, name: str, by: str = OWNER) -> list[Entry]:
    """The participant cannot answer without a token, so it is retired until it has a new one."""
    participant = not_a_host(state, name)
    if participant.is_owner:
        raise Refusal(
            "wrong_state",
            "Revoking the owner's tokens would leave nobody who can issue one.",
            "The user can replace them with `intentd reset-tokens`.",
        )
    revoked = Entry(facts=f.TokensRevoked(participant_id=name), sender=by, private=True)
    return [revoked] if participant.retired else [revoked, retire(participant)]


def with_agents(state: State, name: str) -> list[str]:
    agents = (each.name for each in state.roster().values() if each.person == name != each.name)
    return [name, *agents]


def log_in(state: State, name: str) -> list[Entry]:
    entry = Entry(facts=f.LoggedIn(participant_id=name), sender=name, private=True)
    return [entry, *come_back(state, name)]


def log_out(state: State, name: str, holders: Sequence[str]) -> list[Entry]:
    """`holders` have lost a token. Each is named, so that every broker ends what waits with it."""
    return [
        Entry(facts=f.LoggedOut(participant_id=each), sender=name, private=True)
        for each in union([name], holders)
        if each in state.roster()
    ]


# --- Retiring and returning ---


@rules.timer(RETIRE_TIMER)
def check_absence(world: World, name: str, liveness: Liveness) -> list[Entry] | datetime:
    """Retire a window that has been gone too long. Its timer holds when it last changed."""
    allowed = timedelta(seconds=world.settings.policy.retire_seconds)
    changed_at = world.state.require(Timer, (RETIRE_TIMER, name)).due_at
    deadline = max(
        max(changed_at, liveness.last_present_at(name) or changed_at) + allowed,
        liveness.awake_since() + min(allowed, RECONNECT_GRACE),
    )
    return deadline if world.now < deadline else [retire(named(world.state, name))]


def retire(participant: Participant) -> Entry:
    facts = f.ParticipantRetired(participant_id=participant.name)
    return Entry(facts=facts, project=participant.project)


@rules.evolve(f.ParticipantRetired)
def _on_retired(state: MutableState, entry: Entry, facts: f.ParticipantRetired) -> None:
    _save(state, entry, replace(named(state, facts.participant_id), retired=True))


def come_back(state: State, name: str) -> list[Entry]:
    participant = named(state, name)
    if not participant.retired:
        return []
    facts = f.ParticipantReturned(participant_id=name)
    return [Entry(facts=facts, sender=name, project=participant.project)]


@rules.evolve(f.ParticipantReturned)
def _on_returned(state: MutableState, entry: Entry, facts: f.ParticipantReturned) -> None:
    _save(state, entry, replace(named(state, facts.participant_id), retired=False, heir=None))


@rules.evolve(f.ParticipantAdopted)
def _on_adopted(state: MutableState, entry: Entry, facts: f.ParticipantAdopted) -> None:
    _save(state, entry, replace(named(state, facts.participant_id), heir=facts.into))
