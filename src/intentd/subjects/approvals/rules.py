"""The approval state machine: `pending`, then one final status."""

from typing import TypeVar

from msgspec.structs import replace

from intentd.kernel.all_records import Approval, OpenApproval
from intentd.kernel.rules import Evolvers
from intentd.kernel.world import Entry, MutableState, set_timer, union, use_id, without
from intentd.protocol import facts as f
from intentd.protocol.names import OWNER
from intentd.protocol.requests import ApprovalStatus

A = TypeVar("A", Approval, OpenApproval)

EXPIRY_TIMER = "approval"
_OF_REQUESTS = ("tool_call", "evidence")

TRANSITIONS: dict[ApprovalStatus, dict[str, tuple[ApprovalStatus, ...]]] = {
    "pending": {
        "respond_approval": ("approved", "rejected"),
        "approval_expired": ("expired",),
        "approval_cancelled": ("cancelled",),
        "cancel_approval": ("cancelled",),
    },
    "approved": {},
    "rejected": {},
    "expired": {},
    "cancelled": {},
}


def closing_status(facts: f.Facts) -> ApprovalStatus | None:
    if isinstance(facts, f.ApprovalAnswered):
        return facts.decision
    return next(iter(TRANSITIONS["pending"].get(facts.KIND, ())), None)


evolvers = Evolvers()


@evolvers.on(f.Facts, having="approval_id")
def _on_any(state: MutableState, entry: Entry, facts: f.Facts) -> None:
    assert entry.approval_id
    if facts.opens:
        _open(state, entry.approval_id, entry, facts.opens)
    elif status := closing_status(facts):
        closed = replace(
            state.require(Approval, entry.approval_id),
            status=status,
            closed_at=entry.at,
            close_event_id=entry.event_id,
            decided_by=entry.sender if isinstance(facts, f.ApprovalAnswered) else None,
            reason=facts.reason if isinstance(facts, f.ApprovalCancelled) else None,
        )
        state.put(closed)
        set_timer(state, EXPIRY_TIMER, closed.approval_id, None)


@evolvers.on(f.ParticipantAdopted)
def _on_adopted(state: MutableState, _: Entry, facts: f.ParticipantAdopted) -> None:
    _hand_over(state, facts.participant_id, facts.into)


def _open(state: MutableState, approval_id: str, entry: Entry, terms: f.ApprovalTerms) -> None:
    use_id(state, approval_id)
    prompt = entry.facts if isinstance(entry.facts, f.PermissionRequested) else None
    state.put(
        Approval(
            approval_id=approval_id,
            event_id=entry.event_id,
            digest=entry.hash,
            subject=terms.subject,
            asker=terms.asker or entry.sender,
            approvers=terms.approvers,
            created_at=entry.at,
            private=entry.private,
            hides_dialog=bool(prompt and prompt.hides_dialog),
            project=entry.project,
            task_id=entry.task_id,
            thread_id=entry.thread_id,
            hook_id=entry.hook_id,
            delegation_id=entry.delegation_id if terms.subject in _OF_REQUESTS else None,
            expires_at=None if prompt and prompt.lasts_while_open else terms.expires_at,
        )
    )
    if terms.expires_at:
        set_timer(state, EXPIRY_TIMER, approval_id, terms.expires_at)


def _hand_over(state: MutableState, old: str, new: str) -> None:
    for approval in state.find(Approval, status="pending"):
        if approval.subject == "permission" and old == approval.asker:
            continue  # that dialog went with its window
        if old == approval.asker or old in approval.approvers:
            state.put(inherited(approval, old, new))


def inherited(approval: A, old: str, new: str) -> A:
    """If the heir would be left to decide its own approval, the owner decides."""
    asker = new if approval.asker == old else approval.asker
    approvers = union([new if name == old else name for name in approval.approvers])
    return replace(approval, asker=asker, approvers=without(approvers, asker) or (OWNER,))
