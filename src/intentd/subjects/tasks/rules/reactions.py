"""What follows for tasks from an event, or from an assignee's silence."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from msgspec.structs import replace

from intentd.kernel import routing
from intentd.kernel.records import Participant
from intentd.kernel.rules import Rules, Stage
from intentd.kernel.world import Liveness, World, union, without
from intentd.protocol import facts as f
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.tasks.records import OpenApproval, Task
from intentd.subjects.tasks.rules.machine import (
    DEPARTURES,
    HOLDERS_LEAVE,
    SILENCE_TIMER,
    TASK_ENDS,
    about,
    allowed_silence,
)

rules = Rules()

_REVIEWS = (f.ResultSubmitted, f.ApprovalAnswered)

# Without this floor, a tiny lease would fire over and over while its holder has a request open.
_SOONEST_NEXT_LOOK = timedelta(seconds=0.25)


def _task(world: World, entry: Entry) -> Task:
    return world.state.require(Task, entry.task_id)


def _offer(task: Task, recipients: tuple[str, ...], facts: f.TaskOffered) -> Entry:
    return about(task, facts, recipients=recipients, priority=task.priority, quotes=task.event_id)


# --- Reviews and departures ---


@rules.react(*_REVIEWS, stage=Stage.SETTLE)
def complete(world: World, entry: Entry) -> list[Entry]:
    """An approved result completes its task, and so does one that needs no review."""
    facts = entry.facts
    is_refused = isinstance(facts, f.ApprovalAnswered) and (
        facts.subject != "result" or facts.decision != "approved"
    )
    if facts.opens or is_refused:
        return []
    task = _task(world, entry)
    meant = (each for each in task.submissions[::-1] if each.approval_id == entry.approval_id)
    submission = next(meant)
    is_done = not submission.is_change  # a change must land first
    return [about(task, f.TaskCompleted(submission=submission.event_id))] * is_done


@rules.react(f.TaskAccepted, *_REVIEWS, *HOLDERS_LEAVE, stage=Stage.SETTLE)
def cancel_void_approvals(world: World, entry: Entry) -> list[Entry]:
    if entry.task_id is None:
        return []
    task = _task(world, entry)
    entries = []
    for each in task.approvals:
        if each.approval_id != entry.approval_id and (reason := _void_reason(task, each, entry)):
            approval = world.state.require(Approval, each.approval_id)
            came_after_the_end = task.end_event_id and approval.event_id > task.end_event_id
            if not came_after_the_end:
                entries.append(approvals.cancel(approval, reason, by=entry.sender))
    return entries


def _void_reason(task: Task, approval: OpenApproval, entry: Entry) -> str | None:
    if task.is_final:
        return f"the task is {task.status}"
    if approval.subject == "claim":
        if task.holders:
            return f"{task.assignees[0]} was picked"
        return None if approval.asker in task.candidates else "the offer no longer stands"
    if not (approval.blocking or approval.subject == "result"):
        return None
    if approval.asker not in task.assignees:
        return f"{approval.asker} no longer holds the task"
    if isinstance(entry.facts, f.ResultSubmitted) and entry.sender == approval.asker:
        return "a newer result was submitted" if approval.subject == "result" else "it submitted"
    return None


@rules.react(*DEPARTURES)
def after_departure(world: World, entry: Entry) -> list[Entry]:
    """A task that is open again goes back to its candidates; with none, its requester hears."""
    task = _task(world, entry)
    if task.holders or task.is_final:
        return []
    if not without(task.offered, *task.declined):
        return [about(task, f.TaskUnclaimed(), recipients=(task.requester,))]
    if isinstance(entry.facts, f.TaskDeclined) and not entry.facts.held:
        return []
    others = without(task.candidates, *entry.recipients)
    reopened = f.TaskOffered(reason="reopened", requester=task.requester)
    return [_offer(task, others, reopened)] if others else []


# --- Dependencies ---


@rules.react(f.TaskRequested, stage=Stage.SETTLE)
def check_dependencies(world: World, entry: Entry) -> list[Entry]:
    """Tell the requester of a new task if a dependency has already failed or been cancelled."""
    task = _task(world, entry)
    if not task.unmet:
        return []
    dependencies = (world.state.require(Task, each) for each in task.unmet)
    return [_dependency_failed(task, each) for each in dependencies if each.is_final]


@rules.react(*TASK_ENDS)
def after_end(world: World, entry: Entry) -> list[Entry]:
    """Offer the dependents that are now ready, or tell their requesters that they never will be."""
    ended = _task(world, entry)
    entries = []
    for task in (world.state.require(Task, each) for each in ended.dependents):
        if task.is_final:
            continue
        if ended.status != "completed":
            entries.append(_dependency_failed(task, ended))
        elif not (task.unmet or task.audience.workers):
            entries += _offer_ready(world, task)
    return entries


@rules.react(f.DependencyDropped)
def after_drop(world: World, entry: Entry) -> list[Entry]:
    task = _task(world, entry)
    return [] if task.unmet or task.audience.workers else _offer_ready(world, task)


def _dependency_failed(task: Task, dependency: Task) -> Entry:
    facts = f.DependencyFailed(dependency=dependency.task_id, status=dependency.status)
    return about(task, facts, recipients=(task.requester,))


def _offer_ready(world: World, task: Task) -> list[Entry]:
    # Select again, since windows have come and gone while the task waited.
    found = routing.reached(
        world.state,
        world.state.roster()[task.requester],
        task.audience,
        world.settings.policy.accept_roles,
    )
    recipients = without(found, *task.declined)
    entries = [_offer(task, recipients, f.TaskOffered(reason="ready", requester=task.requester))]
    if not recipients and not task.audience.queue:
        entries.append(about(task, f.TaskUnclaimed(), recipients=(task.requester,)))
    return entries


# --- Later offers ---


@rules.react(f.ParticipantRegistered, f.ParticipantChanged, f.ParticipantReturned)
def offer_queued(world: World, entry: Entry) -> list[Entry]:
    """Someone joined, returned or changed roles: offer it the queued tasks that it now matches."""
    facts = entry.facts
    assert isinstance(facts, f.ParticipantRegistered | f.ParticipantChanged | f.ParticipantReturned)
    roster, needed_roles = world.state.roster(), world.settings.policy.accept_roles
    newcomer = roster[facts.participant_id]
    if needed_roles and not newcomer.has_any_role(needed_roles):
        return []
    return [
        _offer(task, (newcomer.name,), f.TaskOffered(reason="queued", requester=task.requester))
        for task in world.state.find(Task, queued=True)
        if newcomer.name not in task.offered
        and routing.matches(task.audience, roster[task.requester], newcomer)
    ]


def offer_stranded(
    world: World, tasks: Iterable[Task], is_closed: Callable[[Participant], bool]
) -> list[Entry]:
    """Offer again each task that a selection has offered only to closed windows."""
    roster, entries = world.state.roster(), []
    for task in tasks:
        all_declined = task.declined and not task.candidates
        if task.status != "open" or task.unmet or all_declined or not task.audience.selects:
            continue
        if not all(is_closed(roster[name]) for name in task.candidates):
            continue
        # The owner's selection has no project, and must not spill the task into all the others.
        to = replace(task.audience, project=task.audience.project or task.project)
        needed_roles = world.settings.policy.accept_roles
        matches = routing.reached(world.state, roster[task.requester], to, needed_roles)
        if new := tuple(n for n in without(matches, *task.offered) if not is_closed(roster[n])):
            offer = _offer(task, new, f.TaskOffered(reason="queued", requester=task.requester))
            offer.caused_by = task.event_id
            entries.append(offer)
    return entries


@rules.react(f.TaskOffered, f.TaskReassigned)
def forward_kept_notes(world: World, entry: Entry) -> list[Entry]:
    task = _task(world, entry)
    return [
        about(
            task,
            f.ItemForwarded(
                item=note.event_id, item_kind=f.MessageSent.KIND, author=note.author, kept=True
            ),
            recipients=newcomers,
            wakes=False,  # it comes with the offer, which decides who is woken
            quotes=note.event_id,
        )
        for note in task.notes
        if (newcomers := without(task.candidates, *note.readers))
    ]


# --- Silence ---


@rules.timer(SILENCE_TIMER)
def check_silence(world: World, task_id: str, liveness: Liveness) -> list[Entry] | datetime:
    """Lapse a lease or flag the task. If its holders were heard from, say when to look again."""
    task = world.state.require(Task, task_id)
    deadlines = []
    for holder in task.holders:
        allowed = allowed_silence(task, holder)
        if holder.clock_started_at is None or allowed is None:
            continue
        heard = liveness.last_request_at(holder.name) or holder.clock_started_at
        since = max(holder.clock_started_at, heard, liveness.awake_since())
        if world.now < since + allowed:
            deadlines.append(since + allowed)
        elif task.lease_seconds and world.now >= since + timedelta(seconds=task.lease_seconds):
            told = union([task.requester, holder.name])
            lapse = f.LeaseExpired(assignee=holder.name)
            return [about(task, lapse, recipients=told, caused_by=holder.event_id)]
        else:
            flag = f.TaskStalled(assignee=holder.name)
            return [about(task, flag, recipients=(task.requester,), caused_by=holder.event_id)]
    return max(min(deadlines), world.now + _SOONEST_NEXT_LOOK)
