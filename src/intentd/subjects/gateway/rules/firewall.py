"""The verdict on a request and on its result, and the event that records it.

The checks run in a fixed order, and the first that objects decides. Whatever needs the content or
the provider itself has been found out beforehand: see `Inspection`.
"""

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import NamedTuple

from msgspec import Struct

from intentd.kernel.world import State, World, next_id, union, without
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol.gateway import ACCEPTED, PIN_NAMES, READING_KINDS, TOOL_CALL, Phase, Verdict
from intentd.protocol.masks import mask_in
from intentd.protocol.names import OWNER, nearest
from intentd.protocol.taint import Taint
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.gateway.records import CallerSession, Delegation, Provider
from intentd.subjects.gateway.rules import delegations
from intentd.subjects.standing_rules.records import StandingRule

MAX_WAITING_REQUESTS = 20
CREDENTIAL = "CREDENTIAL_LIKE"
# The codes of the verdicts for which the content itself is the cause.
HOLDS_CONTENT = ("prompt_poisoning", "sensitive_content", "redacted")


class Ruling(NamedTuple):
    """If a ruling `blames` and a provider caused it, it counts as that provider's violation."""

    verdict: Verdict
    code: str
    reasons: tuple[str, ...]
    blames: bool = False
    grantable: bool = False
    rule_id: str | None = None


def ruling(verdict: Verdict, code: str, reason: str, *, blames: bool = False) -> Ruling:
    return Ruling(verdict, code, (reason,), blames)


WRONG_SESSION = ruling("REJECTED", "wrong_session", "the token is another session's", blames=True)


def check_masks(arguments: object) -> Ruling | None:
    """A mask that is sent back would replace the secret that it stands for."""
    if (mask := mask_in(arguments)) is None:
        return None
    reason = (
        f"its arguments hold {mask}, which intentd put in place of something that it kept back; "
        "the tool would get the mask instead of the real value"
    )
    return ruling("POLICY_BLOCKED", "mask_in_arguments", reason)


class Inspection(Struct, frozen=True, kw_only=True):
    """`broken` is a failed stream or check, and `unreachable` a provider that gave no answer.

    `talks_of_prompts` is source code that quotes what would otherwise be poison. `is_all_pinned` is
    a list that has nothing but what the owner has read. `converted` are places in the arguments.
    """

    broken: Ruling | None = None
    masked: Ruling | None = None
    schema_fault: str | None = None
    poison: tuple[str, ...] = ()
    classes: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    unreachable: Ruling | None = None
    talks_of_prompts: bool = False
    is_all_pinned: bool = False
    converted: tuple[str, ...] = ()

    @property
    def taints(self) -> bool | None:
        return True if self.talks_of_prompts else False if self.is_all_pinned else None


class Case(Struct, frozen=True, kw_only=True):
    """`provider` is the session's, and `callee` the one whose tool is wanted.

    `pinned_as` says, for each of the two, under which pin the content was inspected.
    """

    state: State
    asked: Delegation
    provider: Provider
    session: CallerSession | None
    found: Inspection = Inspection()
    callee: Provider | None = None
    callee_policy: g.Snapshot | None = None
    typed_tool: str = ""
    claimed_session: str | None = None
    claimed_hash: str | None = None
    reuses: str | None = None
    objection: Ruling | None = None
    pinned_as: tuple[int, ...] = ()
    approved_by: str | None = None
    allowed_by: StandingRule | None = None

    @property
    def providers(self) -> tuple[Provider, ...]:
        other = self.callee if self.callee != self.provider else None
        return (self.provider, other) if other else (self.provider,)

    @property
    def effect(self) -> str:
        return self.asked.pin.effect if self.asked.pin else "EXTERNAL_SIDE_EFFECT"


def check_provenance(case: Case) -> Ruling | None:
    session = case.session
    if session and case.claimed_session not in (None, session.session_id):
        return WRONG_SESSION
    if session and session.ending:
        return ruling("REJECTED", "session_closed", f"the session is over: {session.reason}")
    if case.reuses:
        reason = f"this request_id was already used for other content ({case.reuses})"
        return ruling("REJECTED", "request_id_reused", reason, blames=True)
    return case.found.broken


def check_descriptor(case: Case) -> Ruling | None:
    for provider in case.providers:
        if provider.has_drifted:
            reason = f"{provider.provider_id} is quarantined: {provider.reason}"
            return ruling("PROVIDER_DRIFTED", "descriptor_changed", reason)
    if case.claimed_hash not in (None, case.provider.descriptor_hash):
        reason = "`descriptor_hash` is not the pinned one"
        return ruling("PROVIDER_DRIFTED", "descriptor_changed", reason)
    return None


def check_service(case: Case) -> Ruling | None:
    for provider in case.providers:
        name = provider.provider_id
        if provider.tier == "BLOCKED":
            return ruling("POLICY_BLOCKED", "provider_blocked", f"{name} is BLOCKED")
        if not provider.takes_calls:
            why = provider.reason or "the owner has not pinned it"
            reason = f"{name} is {provider.state}: {why}"
            return ruling("POLICY_BLOCKED", "provider_not_ready", reason)
    return None


def _check_pause(case: Case) -> Ruling | None:
    assert case.session
    kind, waiting = case.asked.kind, case.session.waiting
    reads = case.effect == "READ_ONLY" if kind == TOOL_CALL else kind in READING_KINDS
    if reads or not waiting or case.asked.pin is None or case.approved_by:
        return None
    approval_id = case.state.require(Delegation, waiting[0]).approval_id
    reason = f"the session is paused until {approval_id} is decided; reads go on"
    return ruling("POLICY_BLOCKED", "session_paused", reason)


def _check_allowlist(case: Case) -> Ruling | None:
    assert case.session
    kind, provider, callee = case.asked.kind, case.provider, case.callee
    if provider.kind == "host" and not (
        kind in provider.pins and kind in case.session.policy.request_kinds
    ):
        reason = "that kind of request is not pinned, or not allowed at this tier"
        return ruling("POLICY_BLOCKED", "kind_not_allowed", reason, blames=True)
    if callee and case.asked.pin is None and case.asked.method:
        reason = f"{callee.provider_id} is not pinned for {case.asked.method}"
        return ruling("POLICY_BLOCKED", "tool_not_allowed", reason)
    if callee and case.asked.pin is None:
        near = nearest(case.typed_tool, [x for x in callee.pins if x not in PIN_NAMES.values()])
        reason = f"{callee.provider_id} has no such pinned tool"
        reason += f"; did you mean `{near}`?" if near else ""
        return ruling("POLICY_BLOCKED", "tool_not_allowed", reason, blames=True)
    if case.pinned_as != tuple(each.pinned_event_id for each in case.providers):
        return ruling("REJECTED", "pinned_anew", "the provider was pinned anew; send it again")
    return case.objection


def _check_masked(case: Case) -> Ruling | None:
    return case.found.masked


def _check_schema(case: Case) -> Ruling | None:
    fault = case.found.schema_fault
    return ruling("SCHEMA_INVALID", "schema_mismatch", fault, blames=True) if fault else None


def _check_poison(case: Case) -> Ruling | None:
    poison = case.found.poison
    return Ruling("QUARANTINED", "prompt_poisoning", poison, blames=True) if poison else None


def _check_reachable(case: Case) -> Ruling | None:
    return case.found.unreachable


def _standing_needs(case: Case) -> Iterator[str]:
    """What the owner declared of the tool. Where two tiers meet, the stricter holds."""
    assert case.session and case.asked.pin
    policies = list(filter(None, (case.session.policy, case.callee_policy)))
    private, what = case.asked.pin.sensitivity, case.asked.tool or case.asked.kind
    if private and any(private in policy.approve_classes for policy in policies):
        yield f"{what} is {private}"
    if any(case.effect in policy.approve_effects for policy in policies):
        yield f"{what} is {case.effect}"


def _check_approval(case: Case) -> Ruling:
    asked, found = case.asked, case.found
    observes = asked.kind == "OBSERVE"
    classes = found.classes - {CREDENTIAL} if observes else found.classes
    detected = [f"it holds {' and '.join(sorted(classes))} content", *found.notes] * bool(classes)
    # A host's words are all untrusted, which its tier already accounts for.
    taint = asked.taint if asked.kind == TOOL_CALL else None
    tainted = [f"the caller was handed untrusted output from {taint}"] * bool(taint)
    standing = list(_standing_needs(case))
    needs = [*standing, *(tainted if standing or case.effect != "READ_ONLY" else ())]
    rule = case.allowed_by if needs else None
    reasons = [*detected, *(() if case.approved_by or rule else needs)]
    if not reasons:
        accepted: Verdict = "ACCEPTED_OBSERVATION" if observes else "ACCEPTED_SUGGESTION"
        if case.approved_by:
            return ruling(accepted, "approved", f"{case.approved_by} covers this run")
        if rule:
            extent = " in ".join(filter(None, (rule.scope, rule.repository)))
            granted = f"{rule.approval_id} granted it for {extent}"
            reason = granted if rule.scope else f"the rule {rule.rule_id} allows it"
            return Ruling(accepted, "granted", (reason,), rule_id=rule.rule_id)
        return _accepted(accepted, found)
    waiting = case.state.find(Delegation, live=True, caller=asked.caller)
    if sum(each.is_waiting for each in waiting) >= MAX_WAITING_REQUESTS:
        reason = f"{MAX_WAITING_REQUESTS} requests of this caller already await a decision"
        return ruling("POLICY_BLOCKED", "too_many_approvals", reason)
    reasons += _conversions(found)
    code = "sensitive_content" if detected else "tainted" if tainted else "needs_approval"
    return Ruling("APPROVAL_REQUIRED", code, tuple(reasons), grantable=not (detected or tainted))


def _conversions(found: Inspection) -> list[str]:
    places = ", ".join(found.converted)
    return [f"text was converted to the number or boolean wanted at {places}"] * bool(places)


def _accepted(verdict: Verdict, found: Inspection) -> Ruling:
    if CREDENTIAL in found.classes:
        return Ruling(verdict, "redacted", ("credentials were taken out", *found.notes))
    if found.talks_of_prompts and verdict == "ACCEPTED_OBSERVATION":
        reason = "it is source code that talks about prompts, so it passes as outside data"
        return ruling(verdict, "outside_data", reason)
    return Ruling(verdict, "accepted", ("it passed every check", *_conversions(found)))


def _check_result_classes(case: Case) -> Ruling:
    if classes := case.found.classes - {CREDENTIAL}:
        reasons = (f"the result holds {' and '.join(sorted(classes))} content", *case.found.notes)
        return Ruling("APPROVAL_REQUIRED", "sensitive_content", reasons)
    return _accepted("ACCEPTED_OBSERVATION", case.found)


def _first_objection(case: Case, *checks: Callable[[Case], Ruling | None]) -> Ruling | None:
    for check in checks:
        try:
            if objection := check(case):
                return objection
        except Exception as error:
            return failed_check(error)
    return None


def failed_check(error: BaseException) -> Ruling:
    if isinstance(error, TimeoutError):
        return ruling("REJECTED", "check_failed", "a check ran out of time")
    return ruling("REJECTED", "check_failed", f"a check failed ({type(error).__name__})")


def judge_request(case: Case) -> Ruling:
    found = _first_objection(
        case,
        check_provenance,
        check_descriptor,
        check_service,
        _check_pause,
        _check_allowlist,
        _check_masked,
        _check_schema,
        _check_poison,
        _check_reachable,
        _check_approval,
    )
    assert found
    return found


def judge_again(case: Case) -> Ruling | None:
    """Whether what was admitted a while ago may still be done."""
    return _first_objection(
        case,
        _check_inspected,
        check_descriptor,
        _check_same_pin,
        check_service,
        lambda case: case.objection,
        _check_masked,
        _check_reachable,
        _check_released,
    )


def _check_released(case: Case) -> Ruling | None:
    found = _check_approval(case) if case.asked.was_only_released else None
    return found if found and found.verdict not in ACCEPTED else None


def _check_inspected(case: Case) -> Ruling | None:
    return case.found.broken


def _check_same_pin(case: Case) -> Ruling | None:
    if any(each.pinned_event_id > case.asked.event_id for each in case.providers):
        return ruling("PROVIDER_DRIFTED", "pinned_anew", "the provider has been pinned anew since")
    return None


def _check_same_terms(case: Case) -> Ruling | None:
    """A result was inspected under its call's labels, and taints by them."""
    asked, doer = case.asked, case.callee
    assert doer
    pin = doer.pins.get(asked.tool or "" if asked.callee else asked.kind)
    if (pin, doer.descriptor_hash) == (asked.pin, asked.descriptor_hash):
        return None
    return ruling("PROVIDER_DRIFTED", "pinned_anew", "its pin changed while the action ran")


def judge_result(case: Case) -> Ruling:
    found = _first_objection(
        case,
        _check_inspected,
        check_descriptor,
        check_service,
        _check_same_terms,
        _check_schema,
        _check_poison,
        _check_result_classes,
    )
    assert found
    return found


def _is_kept(case: Case, phase: Phase, ruling: Ruling) -> bool:
    """Whether the content as it came is kept as evidence. A refused request can be sent again."""
    if phase == "request" and case.asked.held_request:
        return False
    goes_on = ruling.verdict in (*ACCEPTED, "APPROVAL_REQUIRED")
    if goes_on:
        return bool(case.found.classes)
    return phase == "result" or ruling.verdict == "QUARANTINED"


def issue_verdict(
    world: World, case: Case, asked: Delegation, phase: Phase, ruling: Ruling
) -> Entry:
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
    taints = case.found.taints if phase == "result" else None
    admits_output = phase == "result" and ruling.verdict in ACCEPTED
    facts = g.VerdictIssued(
        phase=phase,
        verdict=ruling.verdict,
        code=ruling.code,
        reasons=ruling.reasons,
        grantable=ruling.grantable,
        rule_id=ruling.rule_id,
        redacted=CREDENTIAL in case.found.classes and (phase == "result" or asked.callee is None),
        evidence_id=next_id(world.state, "ev") if _is_kept(case, phase, ruling) else None,
        violator=_violator(asked, phase, ruling) if ruling.blames else None,
        action=asked.action if phase == "result" else None,
        opens=terms,
        taints=taints,
        taint=delegations.taint_of_output(asked, taints) if admits_output else None,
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
        taints=earlier.taints,
        taint=delegations.taint_of_output(asked, earlier.taints) if is_released else None,
    )
    return delegations.about(asked, facts, recipients=delegations.told(world.state, asked))


def judge_message(provider: Provider, found: Inspection, *, is_answer: bool) -> Ruling:
    """As a result is judged. But what would wait for an approval is withheld, since it cannot wait.

    An answer goes to the server, so a credential in it is not masked, and keeps all of it back.
    """
    if not provider.takes_calls:
        reason = f"{provider.provider_id} is {provider.standing}"
        return ruling("POLICY_BLOCKED", "provider_not_ready", reason)
    if objection := found.broken or found.masked:
        return objection
    if found.poison:
        return Ruling("QUARANTINED", "prompt_poisoning", found.poison)
    if classes := found.classes if is_answer else found.classes - {CREDENTIAL}:
        reasons = (f"it holds {' and '.join(sorted(classes))} content", *found.notes)
        return Ruling("POLICY_BLOCKED", "sensitive_content", reasons)
    return _accepted("ACCEPTED_SUGGESTION" if is_answer else "ACCEPTED_OBSERVATION", found)


def issue_on_message(
    state: State,
    asked: Delegation,
    method: str,
    ruling: Ruling,
    taint: Taint | None,
    *,
    is_answer: bool,
) -> Entry:
    # What a person typed is hers to type again, so a credential in it is not kept.
    is_kept = ruling.code in HOLDS_CONTENT and not is_answer
    facts = g.MessageJudged(
        method=method,
        verdict=ruling.verdict,
        code=ruling.code,
        reasons=ruling.reasons,
        is_answer=is_answer,
        evidence_id=next_id(state, "ev") if is_kept else None,
        taint=taint if ruling.verdict in ACCEPTED else None,
    )
    told = (OWNER,) if ruling.verdict == "QUARANTINED" else ()
    return delegations.about(asked, facts, recipients=told, caused_by=asked.event_id)


def _is_news(phase: Phase, ruling: Ruling) -> bool:
    return phase == "result" or ruling.verdict not in ACCEPTED


def _violator(asked: Delegation, phase: Phase, ruling: Ruling) -> str | None:
    """An agent's own mistakes never count against the provider that it calls."""
    if phase == "result":
        # Any tool may quote a file or a page, and nothing tells that from its server's own words.
        return None if ruling.verdict == "QUARANTINED" else asked.callee
    return None if asked.kind == TOOL_CALL else asked.provider_id
