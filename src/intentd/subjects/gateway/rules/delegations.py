"""Entries about a request: its action, calling it off, and running out of time."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

from intentd.kernel.rules import Rules, Stage
from intentd.kernel.world import Liveness, State, World
from intentd.protocol import gateway_facts as g
from intentd.protocol.facts import Facts
from intentd.protocol.gateway import TOOL_CALL, Action, Outcome, Phase, Verdict
from intentd.protocol.names import HOST_PREFIX
from intentd.protocol.taint import Taint
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import ApprovalSubject, Terms, Texts
from intentd.subjects.gateway.records import ACTION_AFTER, Delegation
from intentd.subjects.gateway.rules.delegation_table import DELEGATION_TIMER, has_result_phase
from intentd.subjects.standing_rules import rules as standing

rules = Rules()


# Time for the broker that runs an action to record its end, once the action's own time is up.
_GRACE = timedelta(minutes=2)

ApproverFinder = Callable[[State, Delegation], str | None]
_APPROVER_FINDERS: list[ApproverFinder] = []


def about(asked: Delegation, facts: Facts, **fields: Any) -> Entry:
    """Only its caller, its approvers and the owner read a request's events."""
    fields.setdefault("caused_by", asked.last_event_id)
    return Entry(
        facts=facts,
        private=True,
        project=asked.project,
        delegation_id=asked.delegation_id,
        **fields,
    )


def asker(state: State, asked: Delegation) -> str:
    """Its caller, or whoever adopted that while the request awaited its approval."""
    return state.require(Approval, asked.approval_id).asker if asked.approval_id else asked.caller


def told(state: State, asked: Delegation) -> tuple[str, ...]:
    """Whose inbox gets the outcome: not a caller that was answered at once, and never a host."""
    name = asker(state, asked)
    return (name,) if asked.deferred and not name.startswith(HOST_PREFIX) else ()


def is_untrusted(asked: Delegation) -> bool:
    return asked.pin is not None and "untrusted" in asked.pin.labels


def as_source(asked: Delegation) -> Taint:
    return Taint(provider_id=asked.doer, tool=asked.tool, delegation_id=asked.delegation_id)


def taint_of_output(asked: Delegation, taints: bool | None = None) -> Taint | None:
    """`taints` is for a result whose verdict is not yet on the record."""
    said = (each for each in (taints, asked.taints) if each is not None)
    return as_source(asked) if asked.callee and next(said, is_untrusted(asked)) else None


def start(world: World, asked: Delegation, broker: str, seconds: float) -> Entry:
    assert asked.status == "ready"
    facts = g.ActionStarted(
        action_id=f"act-{asked.delegation_id.removeprefix('d-')}",
        broker=broker,
        deadline=world.now + timedelta(seconds=seconds) + _GRACE,
    )
    return about(asked, facts)


def finish(asked: Delegation, outcome: Outcome, **fields: Any) -> Entry:
    assert asked.action_id
    return about(asked, g.ActionFinished(action_id=asked.action_id, outcome=outcome), **fields)


def refusal(
    state: State,
    asked: Delegation,
    verdict: Verdict,
    code: str,
    reason: str,
    action: Action | None = None,
) -> Entry:
    """For what goes wrong after admission, with no content to judge."""
    phase: Phase = "result" if asked.action_id else "request"
    facts = g.VerdictIssued(
        phase=phase, verdict=verdict, code=code, reasons=(reason,), action=action
    )
    return about(asked, facts, recipients=told(state, asked))


def break_off(
    state: State, asked: Delegation, outcome: Outcome, code: str, reason: str
) -> list[Entry]:
    assert has_result_phase(asked)
    verdict = refusal(state, asked, "REJECTED", code, reason, ACTION_AFTER[outcome])
    verdict.caused_by = None  # so that it follows from the end of the action
    return [finish(asked, outcome), verdict]


@rules.react(g.VerdictIssued, g.ActionFinished, stage=Stage.CALL_OUT)
def tell_approver(world: World, entry: Entry) -> list[Entry]:
    """Whoever approved an action takes it to have worked, unless they hear otherwise."""
    asked = world.state.require(Delegation, entry.delegation_id)
    if isinstance(entry.facts, g.ActionFinished):
        is_over = not has_result_phase(asked)  # otherwise a verdict follows, which has the cause
    else:
        is_over = asked.phase == "result" or not asked.live
    if not is_over or asked.action == "ran" or not (approver := _approver(world.state, asked)):
        return []
    # An error that the tool itself gave is outside data, and stays in the request's result.
    reason = None if asked.action == "failed" else "; ".join(asked.reasons)
    facts = g.ApprovedActionFailed(what=asked.title, action=asked.action, reason=reason)
    return [about(asked, facts, recipients=(approver,))]


def finds_approver(find: ApproverFinder) -> ApproverFinder:
    """For a later subject whose own approval can cover a call, as a hook's does."""
    _APPROVER_FINDERS.append(find)
    return find


def _approver(state: State, asked: Delegation) -> str | None:
    others = (find(state, asked) for find in _APPROVER_FINDERS)
    return asked.approved_by or next(filter(None, others), None)


def heard(state: State, reader: str, shown: Mapping[str, int]) -> list[Entry]:
    """Note that `reader` has seen how its waiting calls ended, so that a repeat is a new call."""
    found = (state.require(Delegation, each) for each in shown)
    ended = tuple(
        asked.delegation_id
        for asked in found
        if asked.caller == reader and asked.deferred and not (asked.live or asked.hook_id)
        if asked.answers_a_repeat and shown[asked.delegation_id] >= asked.last_event_id
    )
    facts = g.OutcomeHeard(requests=ended)
    return [Entry(facts=facts, sender=reader, private=True)] if ended else []


def call_off(state: State, asked: Delegation, reason: str, by: str | None = None) -> list[Entry]:
    """Stop a request that is not acting yet."""
    if asked.is_waiting:
        return [approvals.cancel(state.require(Approval, asked.approval_id), reason, by=by)]
    if asked.status == "ready":
        return [about(asked, g.DelegationCancelled(reason=reason), recipients=told(state, asked))]
    return []


def cancel(state: State, asked: Delegation, by: str) -> list[Entry]:
    reason = f"{by} cancelled it"
    if asked.status == "running" and not asked.cancelled:
        return [about(asked, g.DelegationCancelled(reason=reason), sender=by)]
    return call_off(state, asked, reason, by)


@rules.timer(DELEGATION_TIMER)
def time_out(world: World, delegation_id: str, _: Liveness) -> list[Entry]:
    asked = world.state.require(Delegation, delegation_id)
    if asked.status == "running":
        reason = f"the broker {asked.broker} began the action and never recorded its end"
        return break_off(world.state, asked, "unknown", "broker_lost", reason)
    return [too_late(world.state, asked)]


def too_late(state: State, asked: Delegation) -> Entry:
    reason = f"the broker that runs {asked.doer} did not take it up in time"
    return refusal(state, asked, "REJECTED", "broker_lost", reason)


def _terms(state: State, approval: Approval, texts: Texts) -> Terms:
    asked = state.require(Delegation, approval.delegation_id)
    verdict = texts.body(approval.event_id)
    shown = {
        "provider_id": asked.doer,
        "kind": asked.kind,
        "tool": asked.tool,
        "effect": asked.pin and asked.pin.effect,
        "sensitivity": asked.pin and asked.pin.sensitivity,
        "descriptor_hash": asked.descriptor_hash,
        "session_id": asked.session_id,
        "hook_id": asked.hook_id,
        "folder": asked.folder,
        "checkout": asked.checkout,
        "action": asked.action_id and asked.action,
        "evidence_id": asked.held_request,
        "taint": asked.taint if asked.kind == TOOL_CALL else None,
    }
    copied: tuple[str, ...] = (
        "arguments",
        "payload",
        "verdict",
        "reasons",
        "grantable",
        "evidence_id",
    )
    copied += ("meta", "roots")
    title = f"the held result of {asked.title}" if approval.subject == "evidence" else asked.title
    return title, {name: value for name, value in shown.items() if value} | {
        name: verdict[name] for name in copied if name in verdict
    }


ApprovalSubject(
    name="tool_call",
    described_as="{asker}'s tool call",
    announced_as="{asker} wants to call a tool",
    terms=_terms,
    is_of_a_request=True,
    blocks_asker=True,
    grant_scopes=lambda state, it: (
        ("session", "project") if state.require(Delegation, it.delegation_id).grantable else ()
    ),
    always=standing.always,
    approving_wakes=False,  # the result follows
    cancelling_wakes=True,
)
ApprovalSubject(
    name="evidence",
    described_as="a held result",
    announced_as="A result for {asker} is held",
    terms=_terms,
    is_of_a_request=True,
    blocks_asker=True,
    approving_wakes=False,
)
