"""How an approval is asked for, and how it goes from `pending` to its one final status."""

from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from intentd.kernel import delivery, routing
from intentd.kernel.records import Participant
from intentd.kernel.rights import declare_named, sees_named
from intentd.kernel.rules import Decider, Rules
from intentd.kernel.world import (
    Liveness,
    MutableState,
    Proposal,
    State,
    World,
    next_id,
    set_timer,
    union,
    use_id,
    without,
)
from intentd.protocol import facts as f
from intentd.protocol.intents import (
    Audience,
    CancelApproval,
    RequestApproval,
    RespondApproval,
    SendMessage,
)
from intentd.protocol.names import APPROVER, OWNER
from intentd.protocol.problems import Refusal, invalid, not_found
from intentd.protocol.requests import ApprovalStatus
from intentd.store.entries import Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import SUBJECTS, ApprovalSubject
from intentd.subjects.messages.records import Thread
from intentd.subjects.messages.rules import require_member
from intentd.subjects.participants.rules import RECONNECT_GRACE

rules = Rules()

EXPIRY_TIMER = "approval"
APPROVAL_ENDS = (f.ApprovalAnswered, f.ApprovalExpired, f.ApprovalCancelled, f.ApprovalWithdrawn)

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


# --- Asking ---


ApprovalSubject(
    name="request",
    described_as="{asker}'s request",
    announced_as="{asker} asks for a decision",
    is_among_colleagues=True,
    can_be_withdrawn=True,
    cancelling_wakes=True,
)


@rules.decide(RequestApproval)
def request(world: World, proposal: Proposal[RequestApproval]) -> list[Entry]:
    sender, thread = proposal.sender, proposal.about(Thread)
    if thread and not thread.task_id:  # a task has its own rule of who takes part
        require_member(sender, thread)
    roster = world.state.roster()
    to = proposal.to or Audience(roles=(APPROVER,))
    addressed = routing.resolve(world.state, sender, to, thread)
    approvers = tuple(
        name
        for name in without(addressed, sender.name)
        if may_decide(world, roster[name], "request")
    )
    if not approvers:
        raise Refusal(
            "no_recipients",
            "Nobody whom you addressed may decide this approval.",
            "Name someone else in `to`." if sender.is_owner else "Leave out `to`.",
        )
    ttl_seconds = proposal.body.ttl_seconds or world.settings.policy.approval_ttl_seconds
    terms = f.ApprovalTerms("request", approvers, world.now + timedelta(seconds=ttl_seconds))
    return [opening(world.state, sender, thread, f.ApprovalRequested(opens=terms))]


def opening(state: State, sender: Participant, thread: Thread | None, facts: f.Facts) -> Entry:
    """The event that opens a participant's own approval. Outside a thread, it is private."""
    assert facts.opens
    return Entry(
        facts=facts,
        recipients=facts.opens.approvers,
        private=thread is None,
        project=thread.project if thread else sender.project,
        task_id=thread.task_id if thread else None,
        thread_id=thread.thread_id if thread else None,
        approval_id=next_id(state, "a"),
        caused_by=thread.event_id if thread else None,
    )


@rules.evolve_any("approval_id")
def _on_any(state: MutableState, entry: Entry, facts: f.Facts) -> None:
    """An event of any subject opens an approval, if its facts have terms in `opens`."""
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
        delivery.settle(state, closed.event_id, closed.approvers)
        set_timer(state, EXPIRY_TIMER, closed.approval_id, None)


def _open(state: MutableState, approval_id: str, entry: Entry, terms: f.ApprovalTerms) -> None:
    use_id(state, approval_id)
    prompt = entry.facts if isinstance(entry.facts, f.PermissionRequested) else None
    question = entry.facts if isinstance(entry.facts, f.QuestionPut) else None
    dialog = question if question and question.is_dialog else prompt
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
            is_dialog=dialog is not None,
            hides_dialog=bool(prompt and prompt.hides_dialog),
            question_count=question.count if question else 0,
            project=entry.project,
            task_id=entry.task_id,
            thread_id=entry.thread_id,
            hook_id=entry.hook_id,
            delegation_id=entry.delegation_id if SUBJECTS[terms.subject].is_of_a_request else None,
            expires_at=None if dialog and dialog.lasts_while_open else terms.expires_at,
        )
    )
    if terms.expires_at:
        set_timer(state, EXPIRY_TIMER, approval_id, terms.expires_at)


# --- Ending ---


@rules.decide(RespondApproval)
def respond(world: World, proposal: Proposal[RespondApproval]) -> list[Entry]:
    sender, approval, body = proposal.sender, proposal.about(Approval), proposal.body
    if approval is None:
        raise invalid("respond_approval needs `approval_id`.")
    _require_approver(world, sender, approval)
    _require_pending(approval, world.now)
    if body.digest not in (None, approval.digest):
        raise Refusal(
            "digest_mismatch",
            f"`digest` is not that of {approval.approval_id}.",
            "Read the approval again, and decide on what it shows.",
        )
    subject = SUBJECTS[approval.subject]
    if body.grant and body.grant not in subject.grant_scopes(world.state, approval):
        raise Refusal(
            "wrong_state",
            f"{approval.approval_id} cannot be granted for the {body.grant}. Only a tool call can, "
            "or for the project a worker's start; and not one that holds sensitive content or "
            "comes from a tainted agent.",
            "Approve it without `grant`.",
        )
    _require_answers(approval, body)
    told = (approval.asker, *subject.also_tells(world.state, approval))
    facts = f.ApprovalAnswered(
        decision=body.decision,
        subject=approval.subject,
        digest=approval.digest,
        grant=body.grant,
        via=body.via,
    )
    recipients = without(union(told), sender.name)
    return [about(approval, facts, recipients=recipients, caused_by=approval.event_id)]


def _require_answers(approval: Approval, body: RespondApproval) -> None:
    """A single question may be answered in `text`."""
    name, count = approval.approval_id, approval.question_count
    given = len(body.answers) or int(bool(count and (body.text or "").strip()))
    if body.decision == "approved" and given != count:
        if not count:
            raise invalid(f"{name} is not a question.", "Approve it or reject it.")
        asks = "is a question, and needs an answer" if count == 1 else f"needs {count} answers"
        raise invalid(f"{name} {asks}.", "Answer it, or reject it to give no answer.")


def _require_approver(world: World, sender: Participant, approval: Approval) -> None:
    if sender.kind == "agent" and sender.name == approval.asker:
        reason = "No agent answers its own approval."
    elif sender.name not in (OWNER, *approval.approvers):
        reason = f"You are not an approver of {approval.approval_id}."
    elif not (
        may_decide(world, sender, approval.subject) or _is_own(world.state, sender, approval)
    ):
        reason = f"Your roles do not let you decide {approval.approval_id}."
    elif sender.taint and not SUBJECTS[approval.subject].is_among_colleagues:
        reason = f"You have been handed untrusted output, from {sender.taint}."
    else:
        return
    raise Refusal("not_an_approver", reason, "Wait for the decision, or do other work meanwhile.")


def _is_own(state: State, sender: Participant, approval: Approval) -> bool:
    return sender.is_person and SUBJECTS[approval.subject].is_for_own_person(state, approval)


def is_open(approval: Approval, now: datetime) -> bool:
    """The timer may lag, and a late answer must not beat it."""
    return approval.status == "pending" and not (approval.expires_at and now >= approval.expires_at)


def _require_pending(approval: Approval, now: datetime) -> None:
    overdue = approval.status == "pending" and not is_open(approval, now)
    status = "expired" if overdue else approval.status
    if RespondApproval.KIND not in TRANSITIONS[status]:
        by = f" by {approval.decided_by}" if approval.decided_by else ""
        raise Refusal(
            "approval_closed",
            f"{approval.approval_id} is already {status}{by}.",
            "That is final. If a decision is still needed, it takes a new approval.",
        )


@rules.decide(CancelApproval)
def withdraw(world: World, proposal: Proposal[CancelApproval]) -> list[Entry]:
    sender, approval = proposal.sender, proposal.about(Approval)
    if approval is None:
        raise invalid("cancel_approval needs `approval_id`.")
    if sender.name not in (OWNER, approval.asker):
        raise Refusal(
            "not_permitted",
            f"Only whoever asked for {approval.approval_id} may withdraw it.",
            "If you are one of its approvers, reject it.",
        )
    _require_pending(approval, world.now)
    if not SUBJECTS[approval.subject].can_be_withdrawn:
        raise Refusal(
            "wrong_state",
            f"A {approval.subject} approval is not withdrawn by itself.",
            "Decline the task, or cancel what it is about.",
        )
    facts = f.ApprovalWithdrawn(reason=f"{sender.name} withdrew it")
    recipients = without([approval.asker], sender.name)
    return [about(approval, facts, recipients=recipients, caused_by=approval.event_id)]


def cancel(approval: Approval, reason: str, *, by: str | None = None) -> Entry:
    """End an approval that has become void. Its asker is told, unless `by` is the asker."""
    recipients = without([approval.asker], by or "")
    return about(approval, f.ApprovalCancelled(reason=reason), recipients=recipients)


@rules.timer(EXPIRY_TIMER)
def expire(world: World, approval_id: str, liveness: Liveness) -> list[Entry] | datetime:
    approval = world.state.require(Approval, approval_id)
    if approval.expires_at is None:  # a prompt, which lasts until its window has gone
        seen = liveness.last_present_at(approval.asker) or approval.created_at
        gone_at = max(seen, liveness.awake_since()) + RECONNECT_GRACE
        if world.now < gone_at:
            return gone_at
    return [
        about(
            approval, f.ApprovalExpired(), recipients=(approval.asker,), caused_by=approval.event_id
        )
    ]


def closing_status(facts: f.Facts) -> ApprovalStatus | None:
    """The status in which this event leaves its approval, or None if it does not end it."""
    if isinstance(facts, f.ApprovalAnswered):
        return facts.decision
    return next(iter(TRANSITIONS["pending"].get(facts.KIND, ())), None)


def about(approval: Approval, facts: f.Facts, **fields: Any) -> Entry:
    # A dialog's callback waits for the answer, so its model needs no word.
    if approval.is_dialog or not SUBJECTS[approval.subject].tells_asker:
        fields["recipients"] = ()
    return Entry(
        facts=facts,
        private=approval.private,
        project=approval.project,
        task_id=approval.task_id,
        thread_id=approval.thread_id,
        approval_id=approval.approval_id,
        hook_id=approval.hook_id,
        delegation_id=approval.delegation_id,
        **fields,
    )


# --- Who sees and who decides ---


def sees_approval(state: State, reader: Participant, approval: Approval) -> bool:
    if reader.is_owner or reader.name == approval.asker or reader.name in approval.approvers:
        return True
    if approval.private:
        return False
    if approval.task_id:
        return sees_named(state, reader, "task_id", approval.task_id)
    return reader.belongs_to(approval.project)


declare_named(Approval, "approval_id", sees_approval)


@rules.extend(SendMessage)
def _note_on_approval(send: Decider, world: World, proposal: Proposal[SendMessage]) -> list[Entry]:
    entries = send(world, proposal)
    if approval := proposal.about(Approval):
        if not sees_approval(world.state, proposal.sender, approval):
            raise not_found("approval", approval.approval_id)
        entries[0].caused_by = approval.event_id
    return entries


def may_decide(world: World, participant: Participant, subject: f.Subject) -> bool:
    """Whether its roles let `participant` decide approvals of this subject at all."""
    if participant.is_host:
        return False
    if APPROVER in participant.roles or SUBJECTS[subject].needs_no_role(participant):
        return True
    roles = world.settings.policy.approve_roles
    return SUBJECTS[subject].is_among_colleagues and (not roles or participant.has_any_role(roles))


def holders_of(
    world: World, roles: tuple[str, ...], project: str | None, *, humans_only: bool = False
) -> tuple[str, ...]:
    """Who has one of `roles` in `project`. The owner is an `approver` in every project."""
    return tuple(
        sorted(
            each.name
            for each in world.state.unretired()
            if each.has_any_role(roles)
            and routing.serves(each, project)
            and (each.kind == "human" or not humans_only)
        )
    )


def unconfined_approvers(world: World, project: str | None) -> tuple[str, ...]:
    """Who may approve a tool call or a shell command, whose effects reach beyond any project."""
    roster = world.state.roster()
    holders = holders_of(world, (APPROVER,), project)
    return tuple(name for name in holders if not roster[name].confined_to)


# --- Adoption ---


@rules.evolve(f.ParticipantAdopted)
def _on_adopted(state: MutableState, _: Entry, facts: f.ParticipantAdopted) -> None:
    old, new = facts.participant_id, facts.into
    for approval in state.find(Approval, status="pending"):
        if approval.is_dialog and old == approval.asker:
            continue  # the dialog closed with its window
        if old == approval.asker or old in approval.approvers:
            asker, approvers = inherited(approval.asker, approval.approvers, old, new)
            state.put(replace(approval, asker=asker, approvers=approvers))


def inherited(
    asker: str, approvers: tuple[str, ...], old: str, new: str
) -> tuple[str, tuple[str, ...]]:
    """The asker and approvers once `new` has adopted `old`. Nobody is left to decide their own."""
    asker = new if asker == old else asker
    approvers = union([new if name == old else name for name in approvers])
    return asker, without(approvers, asker) or (OWNER,)
