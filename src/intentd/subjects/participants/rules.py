"""Inviting someone from another machine."""

from collections.abc import Sequence
from datetime import timedelta

from intentd.kernel.routing import known_project
from intentd.kernel.world import Entry, State, World, union
from intentd.protocol import facts as f
from intentd.protocol.names import OWNER
from intentd.protocol.problems import Refusal, invalid
from intentd.protocol.requests import Invitation
from intentd.subjects.participants import rules_participants

# It begins the name of each of that person's agents.
_LONGEST_PERSON_NAME = 32


def invite(world: World, wanted: Invitation) -> list[Entry]:
    """The participant exists from now on, so its name is kept and its inbox fills."""
    name = wanted.participant_id
    expires_at = world.now + timedelta(seconds=wanted.ttl_seconds)
    facts = f.ParticipantInvited(participant_id=name, expires_at=expires_at)
    invited = Entry(facts=facts, sender=OWNER, private=True)
    if not wanted.again:
        return [_register(world.state, wanted), invited]
    known = rules_participants.not_a_host(world.state, name)
    if known.kind == "human" and not (known.is_person or known.is_owner):
        raise Refusal(
            "wrong_state", f"{name} joined without an invitation.", "Invite a new name instead."
        )
    return [invited]


def _register(state: State, wanted: Invitation) -> Entry:
    name, is_person = wanted.participant_id, wanted.kind == "human"
    if is_person and ("." in name or len(name) > _LONGEST_PERSON_NAME):
        raise invalid(f"A person's name has up to {_LONGEST_PERSON_NAME} characters, and no dot.")
    if name in state.roster():
        raise Refusal(
            "name_taken",
            f"The name `{name}` is in use.",
            "Choose another name. To give that same participant a new code, say `again`.",
        )
    rules_participants.require_free(state, name)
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


def log_in(state: State, name: str) -> list[Entry]:
    entry = Entry(facts=f.LoggedIn(participant_id=name), sender=name, private=True)
    return [entry, *rules_participants.come_back(state, name)]


def log_out(state: State, name: str, holders: Sequence[str]) -> list[Entry]:
    """`holders` have lost a token. Each is named, so that every broker ends what waits with it."""
    return [
        Entry(facts=f.LoggedOut(participant_id=each), sender=name, private=True)
        for each in union([name], holders)
        if each in state.roster()
    ]
