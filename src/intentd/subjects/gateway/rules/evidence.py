"""Who may see held content, and releasing or purging it."""

from intentd.kernel import routing
from intentd.kernel.records import Participant
from intentd.kernel.rules import Rules, Stage
from intentd.kernel.world import State, World
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol.gateway import ACCEPTED
from intentd.protocol.names import APPROVER
from intentd.protocol.problems import Refusal, not_found
from intentd.store.entries import Entry
from intentd.subjects.gateway.records import CallerSession, Delegation, Evidence
from intentd.subjects.gateway.rules import delegations

rules = Rules()


def sees(state: State, reader: Participant, evidence: Evidence) -> bool:
    """An agent that approves for others is still not shown what was held from itself."""
    asked = state.require(Delegation, evidence.delegation_id)
    return (
        APPROVER in reader.roles
        and not reader.confined_to
        and routing.serves(reader, asked.project)
        and (reader.kind == "human" or reader.name != asked.caller)
    )


def named(state: State, reader: Participant, evidence_id: str) -> Evidence:
    require_approver(reader)
    evidence = state.get(Evidence, evidence_id)
    if evidence is None or not sees(state, reader, evidence):
        raise not_found("evidence", evidence_id)
    return evidence


def require_approver(reader: Participant) -> None:
    if APPROVER not in reader.roles:
        raise Refusal(
            "not_permitted",
            "Held evidence is shown only to approvers.",
            "If you need what was held, tell the user why.",
        )


def _obstacle(state: State, evidence: Evidence) -> str | None:
    if evidence.status != "held":
        return f"is {evidence.status}"
    if evidence.phase == "result":
        return None
    if evidence.phase == "message":
        return "is of a message, which nobody waits for any more"
    if evidence.verdict != "QUARANTINED":
        return "is of a request that only its approval lets through"
    session_id = state.require(Delegation, evidence.delegation_id).session_id
    is_over = state.require(CallerSession, session_id).ending
    return f"is of a request whose session {session_id} is over" if is_over else None


def is_releasable(state: State, evidence: Evidence) -> bool:
    return _obstacle(state, evidence) is None


def release(state: State, by: Participant, evidence: Evidence) -> list[Entry]:
    if obstacle := _obstacle(state, evidence):
        raise Refusal(
            "wrong_state",
            f"{evidence.evidence_id} {obstacle}, so it cannot be released.",
            "If its request awaits an approval, decide that; otherwise have it sent again.",
        )
    if by.taint:
        raise Refusal(
            "not_an_approver",
            f"You have been handed untrusted output, from {by.taint}.",
            "Leave this decision to the user.",
        )
    asked = state.require(Delegation, evidence.delegation_id)
    reason = f"{evidence.evidence_id} was released"
    voided = delegations.call_off(state, asked, reason, by=asked.caller)
    return [_released(state, asked, evidence, by.name), *voided]


def _released(state: State, asked: Delegation, evidence: Evidence, by: str) -> Entry:
    """Content that was held for another cause too is let through without its credentials."""
    redacted = asked.redacted and evidence.verdict not in ACCEPTED
    facts = g.EvidenceReleased(evidence_id=evidence.evidence_id, redacted=redacted)
    asker = delegations.asker(state, asked)
    told = () if evidence.phase == "request" or asker == by else (asker,)
    return delegations.about(asked, facts, sender=by, recipients=told)


@rules.react(f.ApprovalAnswered, stage=Stage.CALL_OUT)
def release_when_approved(world: World, entry: Entry) -> list[Entry]:
    facts = entry.facts
    assert isinstance(facts, f.ApprovalAnswered)
    if facts.subject != "evidence" or facts.decision != "approved":
        return []
    asked = world.state.require(Delegation, entry.delegation_id)
    held = world.state.require(Evidence, asked.held_result)
    return [_released(world.state, asked, held, entry.sender)]


def purge(state: State, by: str, evidence: Evidence) -> list[Entry]:
    if evidence.status == "purged":
        return []
    asked = state.require(Delegation, evidence.delegation_id)
    purged = delegations.about(asked, g.EvidencePurged(evidence_id=evidence.evidence_id), sender=by)
    if evidence.phase != asked.phase:
        return [purged]
    return [purged, *delegations.call_off(state, asked, f"{evidence.evidence_id} was purged")]
