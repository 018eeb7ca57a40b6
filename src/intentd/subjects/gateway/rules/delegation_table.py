"""The state machine of a request, and how events change it, its session and its evidence."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from intentd.kernel.rules import Rules
from intentd.kernel.world import MutableState, set_timer, union, use_id, without
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol.gateway import ACCEPTED, EvidencePhase, RequestStatus
from intentd.store.entries import Entry
from intentd.subjects.approvals.rules import closing_status
from intentd.subjects.gateway.records import CallerSession, Delegation, Evidence
from intentd.subjects.tasks.records import Task

rules = Rules()


DELEGATION_TIMER = "delegation"
# How long an admitted request waits for the broker that runs its provider.
START_WITHIN = timedelta(minutes=15)
_MOST_CARDS_SHOWN = 20

# status -> event -> where else it may lead. A request's first verdict gives it its first status.
TRANSITIONS: dict[RequestStatus, dict[str, tuple[RequestStatus, ...]]] = {
    "awaiting_approval": {
        "respond_approval": ("ready", "declined"),
        "approval_expired": ("declined",),
        "approval_cancelled": ("declined",),
    },
    "ready": {
        "action_started": ("running",),
        "verdict_issued": ("refused", "awaiting_approval"),
        "delegation_cancelled": ("declined",),
    },
    "running": {
        "action_finished": ("done",),
        "verdict_issued": ("done", "awaiting_release", "refused"),
    },
    "awaiting_release": {
        "evidence_released": ("done",),
        "respond_approval": ("declined",),
        "approval_expired": ("declined",),
        "approval_cancelled": ("declined",),
    },
    "done": {},
    "refused": {"evidence_released": ("ready", "done")},
    "declined": {"evidence_released": ("done",)},
}


@rules.evolve(g.DelegationRequested)
def _on_requested(state: MutableState, entry: Entry, _: g.DelegationRequested) -> None:
    asked = created(entry)
    use_id(state, asked.delegation_id)
    state.put(asked)


@rules.evolve_any("delegation_id", but=(g.DelegationRequested, g.OutcomeHeard))
def _on_any(state: MutableState, entry: Entry, facts: f.Facts) -> None:
    before = state.require(Delegation, entry.delegation_id)
    after = _changed(state, before, entry)
    if after is before:
        _attach(state, before, entry)
        return
    is_news = after.status != before.status or isinstance(facts, g.EvidenceReleased)
    state.put(replace(after, last_event_id=entry.event_id, heard=before.heard and not is_news))
    if after.status != before.status:
        is_new = before.last_event_id == before.event_id
        assert is_new or after.status in TRANSITIONS[before.status][facts.KIND]
        set_timer(state, DELEGATION_TIMER, after.delegation_id, _deadline(after, entry))
        _follow_in_session(state, before, after)


@rules.evolve(g.OutcomeHeard)
def _on_heard(state: MutableState, _: Entry, facts: g.OutcomeHeard) -> None:
    for each in facts.requests:
        state.put(replace(state.require(Delegation, each), heard=True))


def created(entry: Entry) -> Delegation:
    facts = entry.facts
    assert isinstance(facts, g.DelegationRequested) and entry.delegation_id
    return Delegation(
        delegation_id=entry.delegation_id,
        event_id=entry.event_id,
        last_event_id=entry.event_id,
        kind=facts.request_kind,
        caller=entry.sender,
        provider_id=facts.provider_id,
        created_at=entry.at,
        session_id=facts.session_id,
        request_id=facts.request_id,
        project=entry.project,
        callee=facts.callee,
        tool=facts.tool,
        pin=facts.pin,
        descriptor_hash=facts.descriptor_hash,
        hook_id=facts.for_hook,
        run_event_id=entry.caused_by if facts.for_hook else None,
        taint=facts.taint,
        checkout=facts.checkout,
        folder=facts.folder,
        repository=facts.repository,
        paths=facts.paths,
        within=facts.within,
        same_decision=facts.same_decision,
        method=facts.method,
        deferred=facts.for_hook is not None,
    )


def _changed(state: MutableState, asked: Delegation, entry: Entry) -> Delegation:
    facts = entry.facts
    if isinstance(facts, g.VerdictIssued):
        return _judged(state, asked, entry, facts)
    if isinstance(facts, g.ActionStarted):
        return replace(asked, status="running", action_id=facts.action_id, broker=facts.broker)
    if isinstance(facts, g.ActionFinished):
        asked = replace(asked, outcome=facts.outcome)
        if has_result_phase(asked):
            return asked
        return replace(asked, status="done", result_event_id=entry.event_id)
    if isinstance(facts, g.DelegationCancelled):
        if asked.status == "running":
            return replace(asked, cancelled=True)
        return replace(asked, status="declined", code="cancelled", reasons=(facts.reason,))
    if isinstance(facts, g.EvidenceReleased | g.EvidencePurged):
        return _after_evidence(state, asked, entry, facts)
    if asked.is_waiting and entry.approval_id == asked.approval_id and closing_status(facts):
        return _decided(asked, entry)
    return asked


def has_result_phase(asked: Delegation) -> bool:
    """The other requests change only the broker's own state, and bring nothing back to judge."""
    return asked.callee is not None or asked.kind in ("QUERY", "CONTROLLED_TEST")


def _judged(
    state: MutableState, asked: Delegation, entry: Entry, facts: g.VerdictIssued
) -> Delegation:
    of_request = facts.phase == "request"
    status: RequestStatus = "refused"
    if facts.verdict in ACCEPTED:
        status = "ready" if of_request else "done"
    elif facts.opens:
        status = "awaiting_approval" if of_request else "awaiting_release"
    if facts.same_as and status == "done":
        state.put(replace(state.require(Delegation, facts.same_as), heard=True))
    if facts.evidence_id:
        _hold(state, asked, entry, facts, facts.phase)
        held = "held_request" if of_request else "held_result"
        asked = replace(asked, **{held: facts.evidence_id})
    return replace(
        asked,
        status=status,
        phase=facts.phase,
        verdict=facts.verdict,
        code=facts.code,
        reasons=facts.reasons,
        grantable=facts.grantable,
        deferred=asked.deferred or facts.opens is not None,
        approval_id=entry.approval_id or asked.approval_id,
        redacted=facts.redacted,
        same_as=facts.same_as,
        taints=facts.taints,
        result_event_id=entry.event_id if status == "done" else None,
    )


def _hold(
    state: MutableState,
    asked: Delegation,
    entry: Entry,
    facts: g.VerdictIssued | g.MessageJudged,
    phase: EvidencePhase,
) -> None:
    assert facts.evidence_id
    use_id(state, facts.evidence_id)
    state.put(
        Evidence(
            evidence_id=facts.evidence_id,
            event_id=entry.event_id,
            delegation_id=asked.delegation_id,
            provider_id=asked.provider_id if phase == "request" else asked.doer,
            phase=phase,
            verdict=facts.verdict,
            reasons=facts.reasons,
            created_at=entry.at,
        )
    )


def _decided(asked: Delegation, entry: Entry) -> Delegation:
    facts, status = entry.facts, closing_status(entry.facts)
    if isinstance(facts, f.ApprovalAnswered):
        reason = f"{entry.sender} {status} {entry.approval_id}"
        reason += f", by the rule {facts.rules[0]}" if facts.rules else ""
    elif isinstance(facts, f.ApprovalCancelled):
        reason = f"{entry.approval_id} was cancelled: {facts.reason}"
    else:
        reason = f"nobody decided {entry.approval_id} in time"
    if status != "approved":
        return replace(asked, status="declined", code=f"approval_{status}", reasons=(reason,))
    if asked.status == "awaiting_release":
        return replace(asked)  # the release follows
    granted = isinstance(facts, f.ApprovalAnswered) and bool(facts.grant or facts.rules)
    asked = replace(asked, approved_by=entry.sender, granted=granted)
    return _let_through(asked, "approved", reason)


def _let_through(asked: Delegation, code: str, reason: str) -> Delegation:
    observes = asked.phase == "result" or asked.kind == "OBSERVE"
    return replace(
        asked,
        status="ready" if asked.phase == "request" else "done",
        verdict="ACCEPTED_OBSERVATION" if observes else "ACCEPTED_SUGGESTION",
        code=code,
        reasons=(reason,),
        deferred=True,
    )


def _after_evidence(
    state: MutableState,
    asked: Delegation,
    entry: Entry,
    facts: g.EvidenceReleased | g.EvidencePurged,
) -> Delegation:
    evidence = state.require(Evidence, facts.evidence_id)
    if isinstance(facts, g.EvidencePurged):
        state.put(replace(evidence, status="purged"))
        # Of a result that was admitted without its credentials, that copy is what is left.
        had_copy = evidence.phase == "result" and evidence.verdict in ACCEPTED
        return replace(asked, redacted=asked.redacted or had_copy)
    state.put(replace(evidence, status="released"))
    asked = _let_through(asked, "released", f"{entry.sender} released {facts.evidence_id}")
    if evidence.phase == "request":
        return replace(asked, approved_by=entry.sender)
    return replace(asked, result_released=True, redacted=facts.redacted)


def _deadline(asked: Delegation, entry: Entry) -> datetime | None:
    if isinstance(entry.facts, g.ActionStarted):
        return entry.facts.deadline
    return entry.at + START_WITHIN if asked.status == "ready" else None


def _follow_in_session(state: MutableState, before: Delegation, asked: Delegation) -> None:
    session = state.get(CallerSession, asked.session_id) if asked.session_id else None
    if session is None or not session.live:
        return
    if asked.is_waiting != before.is_waiting:
        waiting = _listed(session.waiting, asked.delegation_id, belongs=asked.is_waiting)
        state.put(session := replace(session, waiting=waiting))
    if session.ending:
        finishing = _listed(session.finishing, asked.delegation_id, belongs=asked.live)
        state.put(replace(session, finishing=finishing))


def _listed(among: tuple[str, ...], one: str, *, belongs: bool) -> tuple[str, ...]:
    return union(among, [one]) if belongs else without(among, one)


def _attach(state: MutableState, asked: Delegation, entry: Entry) -> None:
    if isinstance(entry.facts, g.MessageJudged) and entry.facts.evidence_id:
        _hold(state, asked, entry, entry.facts, "message")
    elif isinstance(entry.facts, g.CardShown):
        task = state.require(Task, entry.task_id)
        state.put(replace(task, cards=(*task.cards, entry.event_id)[-_MOST_CARDS_SHOWN:]))
    elif isinstance(entry.facts, g.ArtifactCreated):
        task = state.require(Task, entry.task_id)
        state.put(replace(task, artifacts=(*task.artifacts, entry.event_id)))
    elif isinstance(entry.facts, g.ObservationAdded) and entry.facts.starts_thread:
        state.put(
            replace(state.require(CallerSession, asked.session_id), thread_id=entry.thread_id)
        )
