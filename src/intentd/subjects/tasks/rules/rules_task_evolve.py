"""How each event changes its task."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from intentd.kernel.all_records import (
    Holder,
    KeptNote,
    OpenApproval,
    Question,
    Relation,
    Stake,
    Submission,
    Task,
)
from intentd.kernel.rules import Evolvers
from intentd.kernel.world import Entry, MutableState, set_timer, union, use_id, without
from intentd.protocol import facts as f
from intentd.protocol.requests import ApprovalStatus, TaskStatus
from intentd.subjects.approvals.rules import closing_status, inherited
from intentd.subjects.tasks.rules.rules_task_table import derive_status, is_waiting

SILENCE_TIMER = "silence"
TASK_SUBJECTS = ("request", "claim", "result")


evolvers = Evolvers()


@evolvers.on(f.TaskRequested)
def _on_requested(state: MutableState, entry: Entry, facts: f.TaskRequested) -> None:
    assert entry.task_id
    _save(state, None, _create(state, entry.task_id, entry, facts), entry.at)


@evolvers.on(f.Facts, having="task_id")
def _on_any(state: MutableState, entry: Entry, facts: f.Facts) -> None:
    if step := _STEPS.get(type(facts)):
        before = state.require(Task, entry.task_id)
        task = step(_heard_from(before, entry), entry, facts)
        _save(state, before, _open_approval(task, entry), entry.at)
        if task.status == "completed" and not before.is_final:
            _meet_dependency(state, task, entry.at)


def _create(state: MutableState, task_id: str, entry: Entry, facts: f.TaskRequested) -> Task:
    assert entry.thread_id
    use_id(state, task_id)
    unmet = []
    for each in facts.depends_on:
        dependency = state.require(Task, each)
        if dependency.status != "completed":
            unmet.append(dependency.task_id)
            state.put(replace(dependency, dependents=(*dependency.dependents, task_id)))
    return Task(
        task_id=task_id,
        thread_id=entry.thread_id,
        event_id=entry.event_id,
        offer_event_id=entry.event_id,
        requester=entry.sender,
        audience=facts.to,
        stale_seconds=facts.stale_seconds,
        created_at=entry.at,
        updated_at=entry.at,
        project=entry.project,
        priority=entry.priority,
        assignment=facts.assignment,
        lease_seconds=facts.lease_seconds,
        offered=facts.candidates,
        depends_on=facts.depends_on,
        unmet=tuple(unmet),
        follow_up_of=facts.follow_up_of,
    )


def _meet_dependency(state: MutableState, completed: Task, at: datetime) -> None:
    for dependent in (state.require(Task, each) for each in completed.dependents):
        met = replace(dependent, unmet=without(dependent.unmet, completed.task_id))
        _save(state, dependent, met, at)


def _change_holder(task: Task, name: str, **changes: Any) -> Task:
    holders = (replace(each, **changes) if each.name == name else each for each in task.holders)
    return replace(task, holders=tuple(holders))


def _heard_from(task: Task, entry: Entry) -> Task:
    if task.holder(entry.sender) is None:
        return task
    return _change_holder(task, entry.sender, stale=False, clock_started_at=None)


def _open_approval(task: Task, entry: Entry) -> Task:
    terms = entry.facts.opens
    if terms is None or terms.subject not in TASK_SUBJECTS:
        return task
    assert entry.approval_id
    opened = OpenApproval(
        approval_id=entry.approval_id,
        subject=terms.subject,
        asker=entry.sender,
        approvers=terms.approvers,
        blocking=terms.subject == "request" and entry.sender in task.assignees,
    )
    return replace(task, approvals=(*task.approvals, opened))


def _assign(task: Task, name: str, event_id: int) -> Task:
    holders = (*task.holders, Holder(name=name, event_id=event_id))
    return replace(task, holders=holders, declined=without(task.declined, name))


def _leave(task: Task, *names: str) -> Task:
    """Their questions go with them, and so do questions that only they could answer."""
    questions = (
        replace(question, asked=without(question.asked, *without(names, task.requester)))
        for question in task.questions
        if question.asker not in names
    )
    return replace(
        task,
        holders=tuple(holder for holder in task.holders if holder.name not in names),
        questions=tuple(question for question in questions if question.asked),
    )


def _end(task: Task, entry: Entry, status: TaskStatus) -> Task:
    return replace(task, status=status, end_event_id=entry.event_id, questions=(), notes=())


def _offered(task: Task, entry: Entry, facts: f.TaskOffered) -> Task:
    kept = () if facts.reason == "ready" else task.offered
    return replace(task, offered=union(kept, entry.recipients), offer_event_id=entry.event_id)


def _accepted(task: Task, entry: Entry, facts: f.TaskAccepted) -> Task:
    if facts.opens:
        return replace(task, declined=without(task.declined, entry.sender))
    return _assign(task, entry.sender, entry.event_id)


def _declined(task: Task, entry: Entry, _: f.TaskDeclined) -> Task:
    return replace(_leave(task, entry.sender), declined=union(task.declined, [entry.sender]))


def _asked(task: Task, entry: Entry, facts: f.QuestionAsked) -> Task:
    question = Question(
        event_id=entry.event_id,
        asker=entry.sender,
        asked=entry.recipients,
        blocking=facts.blocking and entry.sender in task.assignees,
    )
    return replace(task, questions=(*task.questions, question))


def _answered(task: Task, _: Entry, facts: f.QuestionAnswered) -> Task:
    still_open = (each for each in task.questions if each.event_id != facts.question)
    return replace(task, questions=tuple(still_open))


def _noted(task: Task, entry: Entry, facts: f.MessageSent) -> Task:
    # A note that reached nobody is kept too, as those of format 1 do not say that they are.
    if task.is_final or task.holders or (entry.recipients and not facts.kept):
        return task
    note = KeptNote(entry.event_id, entry.sender, (entry.sender, *entry.recipients))
    return replace(task, notes=(*task.notes, note))


def _note_forwarded(task: Task, entry: Entry, facts: f.ItemForwarded) -> Task:
    notes = (
        replace(each, readers=union(each.readers, entry.recipients))
        if each.event_id == facts.item
        else each
        for each in task.notes
    )
    return replace(task, notes=tuple(notes))


def _progressed(task: Task, entry: Entry, facts: f.ProgressReported) -> Task:
    percent = task.percent if facts.percent is None else facts.percent
    return replace(_change_holder(task, entry.sender, worked=True), percent=percent)


def _submitted(task: Task, entry: Entry, _: f.ResultSubmitted) -> Task:
    submission = Submission(
        event_id=entry.event_id, by=entry.sender, approval_id=entry.approval_id, status="pending"
    )
    return replace(
        _change_holder(task, entry.sender, worked=True),
        submissions=(*task.submissions, submission),
        questions=tuple(each for each in task.questions if each.asker != entry.sender),
    )


def _judge(task: Task, which: Callable[[Submission], bool], status: ApprovalStatus) -> Task:
    judged = (replace(each, status=status) if which(each) else each for each in task.submissions)
    return replace(task, submissions=tuple(judged))


def _approval_closed(task: Task, entry: Entry, facts: f.Facts) -> Task:
    closed = next((each for each in task.approvals if each.approval_id == entry.approval_id), None)
    status = closing_status(facts)
    if closed is None or status is None:
        return task
    task = replace(task, approvals=tuple(each for each in task.approvals if each is not closed))
    if closed.subject == "result":
        return _judge(task, lambda each: each.approval_id == closed.approval_id, status)
    if closed.subject == "claim" and status == "approved":
        return _assign(task, closed.asker, entry.event_id)
    if closed.subject == "claim" and status == "rejected":
        return replace(task, declined=union(task.declined, [closed.asker]))
    return task


def _completed(task: Task, entry: Entry, facts: f.TaskCompleted) -> Task:
    task = _judge(task, lambda each: each.event_id == facts.submission, "approved")
    return _end(task, entry, "completed")


def _reassigned(task: Task, entry: Entry, facts: f.TaskReassigned) -> Task:
    return replace(
        _leave(task, *task.assignees, *without(task.offered, task.requester, *facts.candidates)),
        audience=facts.to,
        offered=facts.candidates,
        declined=(),
        offer_event_id=entry.event_id,
    )


def _handed_over(task: Task, _: Entry, facts: f.TaskHandedOver) -> Task:
    old, new = facts.participant_id, facts.into

    def heir(name: str) -> str:
        return new if name == old else name

    def heirs(names: tuple[str, ...]) -> tuple[str, ...]:
        return union([heir(name) for name in names])

    holders = {heir(each.name): each for each in sorted(task.holders, key=lambda h: h.worked)}
    audience = task.audience
    return replace(
        task,
        requester=heir(task.requester),
        audience=replace(audience, participants=heirs(audience.participants)),
        offered=heirs(task.offered),
        declined=without(task.declined, old, new),
        holders=tuple(
            replace(each, name=new, stale=False, clock_started_at=None) if name == new else each
            for name, each in holders.items()
        ),
        questions=tuple(
            replace(each, asker=heir(each.asker), asked=heirs(each.asked))
            for each in task.questions
        ),
        approvals=tuple(inherited(each, old, new) for each in task.approvals),
    )


_STEPS: dict[type[f.Facts], Callable[[Task, Entry, Any], Task]] = {
    f.TaskOffered: _offered,
    f.TaskAccepted: _accepted,
    f.TaskDeclined: _declined,
    f.QuestionAsked: _asked,
    f.QuestionAnswered: _answered,
    f.ProgressReported: _progressed,
    f.ResultSubmitted: _submitted,
    f.ApprovalRequested: lambda task, *_: task,
    f.ApprovalAnswered: _approval_closed,
    f.ApprovalExpired: _approval_closed,
    f.ApprovalCancelled: _approval_closed,
    f.ApprovalWithdrawn: _approval_closed,
    f.MessageSent: _noted,
    f.ItemForwarded: _note_forwarded,
    f.TaskCompleted: _completed,
    f.TaskFailed: lambda task, entry, _: _end(task, entry, "failed"),
    f.TaskCancelled: lambda task, entry, _: _end(task, entry, "cancelled"),
    f.TaskReassigned: _reassigned,
    f.TaskHandedOver: _handed_over,
    f.TaskStalled: lambda task, _, facts: _change_holder(task, facts.assignee, stale=True),
    f.LeaseExpired: lambda task, _, facts: _leave(task, facts.assignee),
}

MOVING_EVENTS = tuple(kind for kind in _STEPS if kind not in (f.MessageSent, f.ItemForwarded))


def _save(state: MutableState, before: Task | None, task: Task, at: datetime) -> None:
    """Store the task with all that is derived from it: status, guests, timer and stakes."""
    roster, guests = state.roster(), task.guests
    for name in (task.requester, *task.offered, *task.assignees, *_consulted(task)):
        if not roster[name].belongs_to(task.project) and name not in guests:
            guests += (name,)
    task = replace(task, status=derive_status(task), guests=guests, updated_at=at)
    if task.holders:
        task = replace(task, holders=tuple(_run_clock(task, each, at) for each in task.holders))
    state.put(task)
    if task.holders or (before and before.holders):
        set_timer(state, SILENCE_TIMER, task.task_id, _silence_due(task))
    old, new = _stakes(before) if before else set(), _stakes(task)
    for stake in old - new:
        state.drop(Stake, (stake.participant, stake.relation, stake.active, stake.task_event_id))
    for stake in new - old:
        state.put(stake)


def _run_clock(task: Task, holder: Holder, at: datetime) -> Holder:
    if task.status not in ("assigned", "in_progress") or is_waiting(task, holder.name):
        return replace(holder, clock_started_at=None, stale=False)
    return holder if holder.clock_started_at else replace(holder, clock_started_at=at)


def allowed_silence(task: Task, holder: Holder) -> timedelta | None:
    """How long `holder` may be silent before the next thing happens: a flag or a lapse."""
    limits = [task.lease_seconds, None if holder.stale else task.stale_seconds]
    seconds = min(filter(None, limits), default=None)
    return None if seconds is None else timedelta(seconds=seconds)


def _silence_due(task: Task) -> datetime | None:
    deadlines = (
        holder.clock_started_at + allowed
        for holder in task.holders
        if holder.clock_started_at and (allowed := allowed_silence(task, holder)) is not None
    )
    return min(deadlines, default=None)


def _consulted(task: Task) -> list[str]:
    names: list[str] = []
    for question in task.questions:
        names += question.asked
    for approval in task.approvals:
        names += approval.approvers
    return names


def _stakes(task: Task) -> set[Stake]:
    active = not task.is_final
    parts: list[tuple[Relation, tuple[str, ...]]] = [
        ("requester", (task.requester,)),
        ("assignee", task.assignees),
        ("candidate", task.offered if task.unmet and active else task.candidates),
        ("guest", task.guests),
    ]
    for question in task.questions:
        parts += [("asker", (question.asker,)), ("asked", question.asked)]
    for approval in task.approvals:
        parts.append(("approver", approval.approvers))
    return {
        Stake(name, relation, active, task.event_id, task.task_id)
        for relation, names in parts
        for name in names
    }
