"""The one place that says which rule handles which intent, event and timer."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from intentd.kernel import delivery
from intentd.kernel.all_records import Approval, Hook, Participant, Task, Thread, Timer
from intentd.kernel.world import Entry, Liveness, MutableState, Proposal, R, State, World
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol import hook_facts as h
from intentd.protocol import intents as i
from intentd.protocol.problems import invalid, not_found
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.approvals import rules_approvals
from intentd.subjects.gateway.rules import (
    delegation_table,
    delegations,
    evidence,
    grants,
    provider_table,
    providers,
    sessions,
    taint,
)
from intentd.subjects.hooks.rules import admission, calls, conditions, firing
from intentd.subjects.hooks.rules import evolve as hook_evolve
from intentd.subjects.hooks.rules import reactions as hook_reactions
from intentd.subjects.messages import rules as messages
from intentd.subjects.participants import rules_participants
from intentd.subjects.permissions import rules as permissions
from intentd.subjects.reservations import rules as reservations
from intentd.subjects.tasks.rules import machine, reactions, rules_task_evolve, rules_tasks
from intentd.subjects.usage import rules as usage
from intentd.subjects.waking import rules_wakes

Reaction = Callable[[World, Entry], list[Entry]]

DECIDERS: dict[type[i.Body], Callable[[World, Proposal[Any]], list[Entry]]] = {
    i.RequestTask: rules_tasks.request,
    i.AcceptTask: rules_tasks.accept,
    i.DeclineTask: rules_tasks.decline,
    i.AskClarification: machine.ask,
    i.AnswerClarification: machine.answer,
    i.ReportProgress: rules_tasks.report_progress,
    i.SubmitResult: rules_tasks.submit,
    i.RequestApproval: rules_approvals.request,
    i.RespondApproval: rules_approvals.respond,
    i.CancelTask: rules_tasks.cancel,
    i.ReassignTask: rules_tasks.reassign,
    i.SendMessage: messages.send_message,
    i.CancelApproval: rules_approvals.withdraw,
    i.RequestPermission: permissions.request,
    i.ReservePaths: reservations.reserve,
    i.ReleasePaths: reservations.release,
    i.ReportUsage: usage.report,
    i.EndThread: messages.end,
    i.ScheduleHook: admission.schedule,
    i.RescheduleHook: admission.reschedule,
    i.CancelHook: admission.cancel,
}

_ARRIVALS = (f.ParticipantRegistered, f.ParticipantChanged, f.ParticipantReturned)
_DEPARTURES = (f.TaskDeclined, f.LeaseExpired)
_REVIEWS = (f.ResultSubmitted, f.ApprovalAnswered)
_TASK_ENDS = (f.TaskCompleted, f.TaskFailed, f.TaskCancelled)
_HOLDERS_LEAVE = (*_DEPARTURES, f.TaskReassigned, *_TASK_ENDS)
_APPROVAL_ENDS = (f.ApprovalAnswered, f.ApprovalExpired, f.ApprovalCancelled, f.ApprovalWithdrawn)
_HOOK_STARTS = (h.HookScheduled, h.HookRescheduled, h.HookRewound)
_PROVIDER_MOVES = (g.ProviderMoved, g.TierChanged, g.ProviderQuarantined)
_REQUEST_ENDS = (g.VerdictIssued, g.DelegationCancelled, g.EvidenceReleased, *_APPROVAL_ENDS)

# What follows from which events. Each reaction sees the state that those above it left.
_FOLLOWS: tuple[tuple[Reaction, tuple[type[f.Facts], ...]], ...] = (
    (reactions.offer_queued, _ARRIVALS),
    (reactions.check_dependencies, (f.TaskRequested,)),
    (reactions.complete, _REVIEWS),
    (reactions.cancel_void_approvals, (f.TaskAccepted, *_REVIEWS, *_HOLDERS_LEAVE)),
    (reservations.release_with_task, _HOLDERS_LEAVE),
    (reactions.after_departure, _DEPARTURES),
    (reactions.after_end, _TASK_ENDS),
    (reactions.forward_kept_notes, (f.TaskOffered, f.TaskReassigned)),
    (conditions.check_watchers, (*rules_task_evolve.MOVING_EVENTS, f.ThreadEnded, *_HOOK_STARTS)),
    (hook_reactions.cancel_with_task, _TASK_ENDS),
    (hook_reactions.cancel_unapproved, _APPROVAL_ENDS),
    (hook_reactions.cancel_of_revoked, (f.TokensRevoked, *_PROVIDER_MOVES)),
    (hook_reactions.finish_acked, (f.InboxAcked,)),
    (hook_reactions.open_task, (h.HookFired,)),
    (providers.pin_when_approved, (f.ApprovalAnswered,)),
    (providers.settle_quarantine, (g.ProviderPinned, g.ProviderMoved)),
    (providers.quarantine_violator, (g.VerdictIssued,)),
    (sessions.follow_provider, (*_PROVIDER_MOVES, g.ProviderPinned)),
    (sessions.close_revoked, (f.TokensRevoked, g.HostTokenIssued)),
    (evidence.release_when_approved, (f.ApprovalAnswered,)),
    (delegations.tell_approver, (g.VerdictIssued, g.ActionFinished)),
    (calls.end_run, _REQUEST_ENDS),
    (calls.call_off_with_hook, (h.HookRescheduled, h.HookCancelled, h.HookWithdrawn)),
)
REACTIONS: dict[type[f.Facts], list[Reaction]] = {}
for _reaction, _causes in _FOLLOWS:
    for _cause in _causes:
        REACTIONS.setdefault(_cause, []).append(_reaction)

# A timer's rule gives entries that move or clear the timer, or a later moment to look again.
TIMER_RULES: dict[str, Callable[[World, str, Liveness], list[Entry] | datetime]] = {
    approvals.EXPIRY_TIMER: rules_approvals.expire,
    rules_task_evolve.SILENCE_TIMER: reactions.check_silence,
    rules_participants.RETIRE_TIMER: rules_participants.check_absence,
    reservations.RESERVATION_TIMER: reservations.expire,
    hook_evolve.HOOK_TIMER: firing.on_timer,
    sessions.SESSION_TIMER: sessions.expire,
    delegation_table.DELEGATION_TIMER: delegations.time_out,
}

# Each sees the state that those above it left.
_SUBJECTS = (
    rules_participants.evolvers,
    messages.evolvers,
    approvals.evolvers,
    rules_task_evolve.evolvers,
    delivery.evolvers,
    rules_wakes.evolvers,
    permissions.evolvers,
    reservations.evolvers,
    usage.evolvers,
    hook_evolve.evolvers,
    provider_table.evolvers,
    sessions.evolvers,
    delegation_table.evolvers,
    grants.evolvers,
    taint.evolvers,
)
_EVOLVERS = {
    kind: [evolver for subject in _SUBJECTS if (evolver := subject.of(kind))]
    for kind in f.FACTS.values()
}


def decide(world: World, sender: Participant, intent: i.Intent) -> list[Entry]:
    """The intent's own entry and any that go with it; or a `Refusal` is raised."""
    entries = DECIDERS[type(intent.body)](world, _locate(world.state, sender, intent))
    entries[0].sender = sender.name
    entries[0].priority = intent.envelope.priority
    if sender.taint:
        entries[0].facts = replace(entries[0].facts, taint=sender.taint)
    return entries


def evolve(state: MutableState, entry: Entry) -> None:
    delivery.deliver(state, entry)
    for change, having in _EVOLVERS[type(entry.facts)]:
        if having is None or getattr(entry, having) is not None:
            change(state, entry, entry.facts)


def fire(world: World, timer: Timer, liveness: Liveness) -> list[Entry] | datetime:
    return TIMER_RULES[timer.kind](world, timer.about, liveness)


def _locate(state: State, sender: Participant, intent: i.Intent) -> Proposal[i.Body]:
    """A hook or an approval implies its thread, and a task and its thread imply each other."""
    envelope = intent.envelope
    proposal = Proposal(
        sender=sender,
        body=intent.body,
        to=envelope.to,
        priority=envelope.priority,
        sensitive=intent.sensitive,
    )
    if not (envelope.hook_id or envelope.approval_id or envelope.task_id or envelope.thread_id):
        return proposal
    hook = _lookup(state, Hook, "hook", envelope.hook_id)
    approval = _lookup(state, Approval, "approval", envelope.approval_id)
    task = _lookup(state, Task, "task", envelope.task_id)
    thread = _lookup(state, Thread, "thread", envelope.thread_id)
    thread_ids = {each.thread_id for each in (hook, approval, task, thread) if each}
    if len(thread_ids) > 1:
        raise invalid(
            "`task_id`, `thread_id`, `approval_id` and `hook_id` do not belong together.",
            "Give just one.",
        )
    thread = thread or _lookup(state, Thread, "thread", next(iter(thread_ids), None))
    task = task or _lookup(state, Task, "task", thread.task_id if thread else None)
    return replace(proposal, task=task, thread=thread, approval=approval, hook=hook)


def _lookup(state: State, shape: type[R], what: str, identifier: str | None) -> R | None:
    if identifier is None:
        return None
    record = state.get(shape, identifier)
    if record is None:
        raise not_found(what, identifier)
    return record
