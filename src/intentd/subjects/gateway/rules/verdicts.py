"""Putting a ruling on record: its approval, its evidence, and whose violation it is."""

from datetime import timedelta

from intentd.kernel.world import World, next_id, union, without
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol.gateway import ACCEPTED, TOOL_CALL, Phase
from intentd.protocol.names import OWNER
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.gateway.records import Delegation
from intentd.subjects.gateway.rules import delegations
from intentd.subjects.gateway.rules.firewall import CREDENTIAL, Case, Ruling


def holds(case: Case, phase: Phase, ruling: Ruling) -> bool:
    """Whether the content as it came is kept as evidence. A refused request can be sent again."""
    if phase == "request" and case.asked.held_request:
        return False
    goes_on = ruling.verdict in (*ACCEPTED, "APPROVAL_REQUIRED")
    if goes_on:
        return bool(case.found.classes)
    return phase == "result" or ruling.verdict == "QUARANTINED"


def issue(world: World, case: Case, asked: Delegation, phase: Phase, ruling: Ruling) -> Entry:
    terms = None
    recipients = delegations.told(world.state, asked) if _is_news(phase, ruling) else ()
    if ruling.verdict == "APPROVAL_REQUIRED":
        assert case.session
        holders = approvals.unconfined_approvers(world, asked.project)
        recipients = without(holders, asked.caller) or holders
        expires_at = world.now + timedelta(seconds=case.session.policy.approval_ttl_seconds)
        subject: f.Subject = "tool_call" if phase == "request" else "evidence"
        terms = f.ApprovalTerms(subject, recipients, expires_at, asker=asked.caller)
    elif ruling.verdict == "QUARANTINED":
        recipients = union(recipients, [OWNER])
    admits_output = phase == "result" and ruling.verdict in ACCEPTED
    facts = g.VerdictIssued(
        phase=phase,
        verdict=ruling.verdict,
        code=ruling.code,
        reasons=ruling.reasons,
        grantable=ruling.grantable,
        redacted=CREDENTIAL in case.found.classes and (phase == "result" or asked.callee is None),
        evidence_id=next_id(world.state, "ev") if holds(case, phase, ruling) else None,
        violator=_violator(asked, phase, ruling) if ruling.blames else None,
        action=asked.action if phase == "result" else None,
        opens=terms,
        taint=delegations.taint_of_output(asked) if admits_output else None,
    )
    return delegations.about(
        asked,
        facts,
        recipients=recipients,
        approval_id=next_id(world.state, "a") if terms else None,
        quotes=asked.event_id if terms and phase == "request" else None,
    )


def issue_as_before(world: World, asked: Delegation, earlier: Delegation) -> Entry:
    """A read brought just what `earlier` did, which is released or awaits that decision."""
    same = f"it is the same as the result of {earlier.delegation_id}"
    is_released = earlier.result_released
    facts = g.VerdictIssued(
        phase="result",
        verdict="ACCEPTED_OBSERVATION" if is_released else "POLICY_BLOCKED",
        code="released" if is_released else "already_held",
        reasons=(f"{same}, which was released" if is_released else f"{same}, which is held",),
        redacted=earlier.redacted,
        action=asked.action,
        same_as=earlier.delegation_id,
        taint=delegations.taint_of_output(asked) if is_released else None,
    )
    return delegations.about(asked, facts, recipients=delegations.told(world.state, asked))


def _is_news(phase: Phase, ruling: Ruling) -> bool:
    return phase == "result" or ruling.verdict not in ACCEPTED


def _violator(asked: Delegation, phase: Phase, ruling: Ruling) -> str | None:
    """An agent's own mistakes never count against the provider that it calls."""
    if phase == "result":
        # A tool that is known to fetch strangers' text is not to blame for what that says.
        is_messenger = ruling.verdict == "QUARANTINED" and delegations.taint_of_output(asked)
        return None if is_messenger else asked.callee
    return None if asked.kind == TOOL_CALL else asked.provider_id
