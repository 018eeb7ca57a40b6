"""Which agents have been handed untrusted output."""

from collections.abc import Iterable

from msgspec.structs import replace

from intentd.kernel.records import Participant
from intentd.kernel.rights import may_meet
from intentd.kernel.rules import Rules
from intentd.kernel.world import MutableState, State
from intentd.protocol import gateway_facts as g
from intentd.protocol.names import BROKER
from intentd.protocol.taint import Taint
from intentd.store.entries import Entry
from intentd.subjects.participants.rules import named

rules = Rules()


_LONGEST_TRAIL = 10


def can_be_tainted(reader: Participant) -> bool:
    """An agent keeps its first taint. A host needs none, since all that it sends is marked."""
    return reader.kind == "agent" and reader.taint is None and not reader.is_host


def hand_over(state: State, name: str, taint: Taint, event_id: int) -> list[Entry]:
    reader = state.roster()[name]
    if not can_be_tainted(reader):
        return []
    via = taint.via if taint.via[-1:] == (name,) else (*taint.via, name)
    if len(via) > _LONGEST_TRAIL:
        via = (via[0], *via[1 - _LONGEST_TRAIL :])
    facts = g.TaintHandedOver(participant_id=name, taint=replace(taint, via=via))
    return [Entry(facts=facts, project=reader.project, caused_by=event_id)]


def clear(state: State, name: str, reason: str, by: str = BROKER) -> list[Entry]:
    agent = named(state, name)
    if agent.taint is None:
        return []
    facts = g.TaintCleared(participant_id=name, reason=reason)
    return [Entry(facts=facts, sender=by, project=agent.project, caused_by=agent.tainted_event_id)]


def inherit(state: State, name: str, sources: Iterable[str], *, since_cleared: bool) -> list[Entry]:
    """`name` takes over a conversation of `sources`, and with it the taint of what they read.

    `since_cleared` says that they may have left it since, which ended that taint for them.
    """
    heir = named(state, name)
    for source in (state.get(Participant, each) for each in sources):
        if source is None or not may_meet(heir, source):
            continue
        if source.taint:
            return hand_over(state, name, source.taint, source.tainted_event_id)
        if since_cleared and source.former_taint:
            return hand_over(state, name, *source.former_taint)
    return []


@rules.evolve(g.TaintHandedOver, g.TaintCleared)
def _on_taint(state: MutableState, entry: Entry, facts: g.TaintHandedOver | g.TaintCleared) -> None:
    agent = named(state, facts.participant_id)
    since = entry.event_id if facts.taint else 0
    # A taint that the owner cleared is gone. One that ended with its conversation comes back if an
    # agent resumes that conversation.
    former = (agent.taint, entry.event_id) if agent.taint and entry.sender == BROKER else None
    state.put(replace(agent, taint=facts.taint, tainted_event_id=since, former_taint=former))
