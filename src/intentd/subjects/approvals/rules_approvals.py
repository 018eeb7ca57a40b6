"""Asking for, deciding, cancelling and expiring approvals."""

from datetime import datetime, timedelta
from typing import Any

from intentd.kernel import routing
from intentd.kernel.all_records import Approval, Participant, Task
from intentd.kernel.rights import sees_task
from intentd.kernel.world import Entry, Liveness, Proposal, World, next_id, union, without
from intentd.protocol import facts as f
from intentd.protocol.intents import Audience, CancelApproval, RequestApproval, RespondApproval
from intentd.protocol.names import APPROVER, OWNER
from intentd.protocol.problems import Refusal, invalid
from intentd.subjects.approvals.rules import TRANSITIONS
from intentd.subjects.gateway.records import Delegation
from intentd.subjects.messages.rules import not_a_party, require_member
from intentd.subjects.participants.rules_participants import RECONNECT_GRACE
from intentd.subjects.tasks.rules.rules_task_evolve import TASK_SUBJECTS
from intentd.subjects.tasks.rules.rules_task_table import require_move


def may_decide(world: World, participant: Participant, subject: f.Subject) -> bool:
    """Whether its roles let `participant` decide approvals of this subject at all."""
    if participant.is_host:
        return False
    # An agent's prompts go to its own person, who needs no role.
    if APPROVER in participant.roles or (subject == "permission" and participant.is_person):
        return True
    roles = world.settings.policy.approve_roles
    return subject in TASK_SUBJECTS and (not roles or participant.has_any_role(roles))


def holders_of(
    world: World, roles: tuple[str, ...], project: str | None, *, humans_only: bool = False
) -> tuple[str, ...]:
    """Never empty when `roles` has `approver`, since the owner holds that in every project."""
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
    """For what acts with the owner's rights, which no project bounds: tools and shell commands."""
    roster = world.state.roster()
    holders = holders_of(world, (APPROVER,), project)
    return tuple(name for name in holders if not roster[name].confined_to)


def request(world: World, proposal: Proposal[RequestApproval]) -> list[Entry]:
    sender, task, thread = proposal.sender, proposal.task, proposal.thread
    cause = None
    if task:
        if not sees_task(sender, task):
            raise not_a_party(task.task_id)
        require_move(task, RequestApproval.KIND)
        cause = task_cause(task, sender.name)
    elif thread:
        require_member(sender, thread)
        cause = thread.event_id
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
    return [
        Entry(
            facts=f.ApprovalRequested(opens=terms),
            recipients=approvers,
            private=thread is None,
            project=thread.project if thread else sender.project,
            task_id=task.task_id if task else None,
            thread_id=thread.thread_id if thread else None,
            approval_id=next_id(world.state, "a"),
            caused_by=cause,
        )
    ]


def task_cause(task: Task, name: str) -> int:
    """The event that brought `name` to the task."""
    if holder := task.holder(name):
        return holder.event_id
    return task.offer_event_id if name in task.offered else task.event_id


def respond(world: World, proposal: Proposal[RespondApproval]) -> list[Entry]:
    sender, approval, body = proposal.sender, proposal.approval, proposal.body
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
    if body.grant and not _is_grantable(world, approval):
        raise Refusal(
            "wrong_state",
            f"{approval.approval_id} cannot be granted. Only a tool call can, and not one that "
            "holds sensitive content or comes from a tainted agent.",
            "Approve it without `grant`.",
        )
    told = [approval.asker]
    if proposal.task and approval.subject in ("claim", "result"):
        told += proposal.task.parties_other_than()
    facts = f.ApprovalAnswered(
        decision=body.decision, subject=approval.subject, digest=approval.digest, grant=body.grant
    )
    recipients = without(union(told), sender.name)
    return [_about(approval, facts, recipients=recipients, caused_by=approval.event_id)]


def _is_grantable(world: World, approval: Approval) -> bool:
    if approval.subject != "tool_call":
        return False
    return world.state.require(Delegation, approval.delegation_id).grantable


def _require_approver(world: World, sender: Participant, approval: Approval) -> None:
    if sender.kind == "agent" and sender.name == approval.asker:
        reason = "No agent answers its own approval."
    elif sender.name not in (OWNER, *approval.approvers):
        reason = f"You are not an approver of {approval.approval_id}."
    elif not may_decide(world, sender, approval.subject):
        reason = f"Your roles do not let you decide {approval.approval_id}."
    elif sender.taint and approval.subject not in TASK_SUBJECTS:
        reason = f"You have been handed untrusted output, from {sender.taint}."
    else:
        return
    raise Refusal("not_an_approver", reason, "Wait for the decision, or do other work meanwhile.")


def _require_pending(approval: Approval, now: datetime) -> None:
    # The timer may lag, and a late answer must not beat it.
    overdue = approval.status == "pending" and approval.expires_at and now >= approval.expires_at
    status = "expired" if overdue else approval.status
    if RespondApproval.KIND not in TRANSITIONS[status]:
        by = f" by {approval.decided_by}" if approval.decided_by else ""
        raise Refusal(
            "approval_closed",
            f"{approval.approval_id} is already {status}{by}.",
            "That is final. If a decision is still needed, it takes a new approval.",
        )


def withdraw(world: World, proposal: Proposal[CancelApproval]) -> list[Entry]:
    sender, approval = proposal.sender, proposal.approval
    if approval is None:
        raise invalid("cancel_approval needs `approval_id`.")
    if sender.name not in (OWNER, approval.asker):
        raise Refusal(
            "not_permitted",
            f"Only whoever asked for {approval.approval_id} may withdraw it.",
            "If you are one of its approvers, reject it.",
        )
    _require_pending(approval, world.now)
    if approval.subject not in ("request", "permission"):
        raise Refusal(
            "wrong_state",
            f"A {approval.subject} approval is not withdrawn by itself.",
            "Decline the task, or cancel what it is about.",
        )
    facts = f.ApprovalWithdrawn(reason=f"{sender.name} withdrew it")
    recipients = without([approval.asker], sender.name)
    return [_about(approval, facts, recipients=recipients, caused_by=approval.event_id)]


def cancel(approval: Approval, reason: str, *, by: str | None = None) -> Entry:
    """Whoever asked is told, unless it was their own doing."""
    recipients = without([approval.asker], by or "")
    return _about(approval, f.ApprovalCancelled(reason=reason), recipients=recipients)


def expire(world: World, approval_id: str, liveness: Liveness) -> list[Entry] | datetime:
    approval = world.state.require(Approval, approval_id)
    if approval.expires_at is None:  # a prompt, whose dialog blocks for as long as it is open
        seen = liveness.last_present_at(approval.asker) or approval.created_at
        gone_at = max(seen, liveness.awake_since()) + RECONNECT_GRACE
        if world.now < gone_at:
            return gone_at
    return [
        _about(
            approval, f.ApprovalExpired(), recipients=(approval.asker,), caused_by=approval.event_id
        )
    ]


def _about(approval: Approval, facts: f.Facts, **fields: Any) -> Entry:
    # An adapter waits for a permission, so its model needs no word; the broker has no inbox.
    if approval.subject in ("permission", "provider"):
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
