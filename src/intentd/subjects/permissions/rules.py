"""A client's own permission prompt, relayed as an approval."""

from datetime import timedelta
from operator import attrgetter

from intentd.kernel.records import Participant, Switch
from intentd.kernel.rules import Rules, Stage
from intentd.kernel.world import MutableState, Proposal, State, World, next_id, without
from intentd.protocol import facts as f
from intentd.protocol.intents import RequestPermission
from intentd.protocol.names import OWNER
from intentd.protocol.problems import Refusal
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import ApprovalSubject
from intentd.subjects.permissions import deeds
from intentd.subjects.standing_rules import rules as standing
from intentd.subjects.standing_rules.matching import ruling_on

rules = Rules()

_AWAY = "away"


# --- Prompts ---


ApprovalSubject(
    name="permission",
    described_as="{asker}'s permission prompt",
    announced_as="{asker} asks for permission",
    needs_no_role=attrgetter("is_person"),  # an agent's prompts go to its own person
    blocks_asker=True,
    can_be_withdrawn=True,
    always=standing.always,
)
standing.DEEDS["permission"] = deeds.deed_of
rules.react(f.PermissionRequested, stage=Stage.SETTLE)(standing.decide_at_once)


@rules.decide(RequestPermission)
def request(world: World, proposal: Proposal[RequestPermission]) -> list[Entry]:
    sender, body = proposal.sender, proposal.body
    deed = deeds.deed_in(sender, proposal.unmasked or body, tainted=sender.taint is not None)
    ruling = ruling_on(world.state, world.now, deed)
    if body.hides_dialog and not ruling and not is_away(world.state, sender.person):
        raise Refusal(
            "wrong_state",
            "The user is not away, so a prompt that would hide its dialog is not relayed.",
            "Let the client's own dialog decide.",
        )
    approvers = deciders(world, sender)
    seconds = body.ttl_seconds or world.settings.policy.permission_ttl_seconds
    terms = f.ApprovalTerms("permission", approvers, world.now + timedelta(seconds=seconds))
    opening = Entry(
        facts=f.PermissionRequested(
            opens=terms, hides_dialog=body.hides_dialog, lasts_while_open=not body.ttl_seconds
        ),
        recipients=approvers,
        private=True,
        project=sender.project,
        approval_id=next_id(world.state, "a"),
    )
    return [standing.ruled(opening, ruling)]


def deciders(world: World, asker: Participant) -> tuple[str, ...]:
    """A prompt concerns one person's machine, so no other invited person is asked."""
    if asker.person:
        return (asker.person,)
    roster = world.state.roster()
    holders = approvals.unconfined_approvers(world, asker.project)
    local = tuple(name for name in holders if roster[name].person is None)
    return without(local, asker.name) or local


def cancel_prompts(state: State, name: str, reason: str) -> list[Entry]:
    """Cancel a window's prompts, since their dialogs do not outlive its turn."""
    return [approvals.cancel(each, reason) for each in pending_prompts(state, asker=name)]


def blocked_agents(state: State) -> set[str]:
    return {each.asker for each in pending_prompts(state)}


def pending_prompts(state: State, **columns: str) -> list[Approval]:
    """With the questions that stand for a dialog."""
    return [each for each in state.find(Approval, status="pending", **columns) if each.is_dialog]


# --- Being away ---


def set_away(state: State, away: bool, person: str | None = None) -> list[Entry]:
    """When the user comes back, the prompts that hide their dialogs are cancelled."""
    hidden = [
        each
        for each in ([] if away else pending_prompts(state))
        if each.hides_dialog and state.roster()[each.asker].person == person
    ]
    return [
        Entry(facts=f.AwayChanged(away=away), sender=person or OWNER, private=True),
        *(approvals.cancel(each, "the user is back at the window") for each in hidden),
    ]


@rules.evolve(f.AwayChanged)
def _on_away(state: MutableState, entry: Entry, facts: f.AwayChanged) -> None:
    state.put(Switch(_switch_of(entry.sender), facts.away, entry.event_id, entry.at))


def is_away(state: State, person: str | None = None) -> bool:
    """Whether `person` is away from their windows. None stands for the owner."""
    switch = state.get(Switch, _switch_of(person))
    return bool(switch and switch.on)


def _switch_of(person: str | None) -> str:
    return _AWAY if person in (None, OWNER) else f"{_AWAY}:{person}"
