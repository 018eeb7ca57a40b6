"""The task state machine: what each intent does in each status, and how each event changes a task.

An intent takes two functions, side by side:

    @task_intent(i.ReportProgress, assigned=("in_progress",), in_progress=())
    def report_progress(world, proposal, task): ...     gives its events, or raises a Refusal

    @changes_task(f.ProgressReported)
    def _progressed(task, entry, facts): ...            gives the task after that event

Each keyword of `task_intent` is a row of its table: a status in which the intent is taken, and the
other statuses that it can lead to. In a status without a row, the intent is refused. No rule sets
an active status, since `_derive_status` works it out after every change.
"""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import wraps
from typing import Any, TypedDict, TypeVar, Unpack, get_args

from msgspec.structs import replace

from intentd.kernel import delivery, routing
from intentd.kernel.records import Participant
from intentd.kernel.rights import declare_named, may_meet
from intentd.kernel.rules import Decider, Rules
from intentd.kernel.world import (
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
from intentd.protocol import intents as i
from intentd.protocol.names import APPROVER, BROKER, OWNER
from intentd.protocol.problems import Refusal, invalid, not_found
from intentd.protocol.requests import ApprovalStatus, TaskStatus
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import SUBJECTS, ApprovalSubject, Terms, Texts
from intentd.subjects.messages.records import Thread
from intentd.subjects.messages.rules import not_a_party, require_member
from intentd.subjects.participants.rules import named, not_a_host, retire
from intentd.subjects.tasks.records import (
    Holder,
    KeptNote,
    OpenApproval,
    Question,
    Relation,
    Stake,
    Submission,
    Task,
)
from intentd.subjects.tasks.resubmissions import earlier_rejection

rules = Rules()

B = TypeVar("B", bound=i.Body)
F = TypeVar("F", bound=f.Facts)

SILENCE_TIMER = "silence"

DEPARTURES = (f.TaskDeclined, f.LeaseExpired, f.TaskDropped)
TASK_ENDS = (f.TaskCompleted, f.TaskFailed, f.TaskCancelled)
HOLDERS_LEAVE = (*DEPARTURES, f.TaskReassigned, *TASK_ENDS)


# --- Declaring intents and changes ---


class Moves(TypedDict, total=False):
    """The statuses in which an intent is taken, each with the others that it can lead to."""

    open: tuple[TaskStatus, ...]
    assigned: tuple[TaskStatus, ...]
    in_progress: tuple[TaskStatus, ...]
    blocked: tuple[TaskStatus, ...]
    submitted: tuple[TaskStatus, ...]
    completed: tuple[TaskStatus, ...]
    cancelled: tuple[TaskStatus, ...]
    failed: tuple[TaskStatus, ...]


# The moves of all intents, as status -> intent -> where it can lead. The docs draw TRANSITIONS.
# JOINING has the further moves of a collaborative task.
_Table = dict[TaskStatus, dict[str, tuple[TaskStatus, ...]]]

TRANSITIONS: _Table = {status: {} for status in get_args(TaskStatus)}
JOINING: _Table = {status: {} for status in get_args(TaskStatus)}

# The events that can change a task's state, which `changes_task` collects.
MOVING_EVENTS: list[type[f.Facts]] = []


def _add_moves(table: _Table, kind: type[i.Body], **moves: Unpack[Moves]) -> None:
    for status, intents in table.items():
        if (targets := moves.get(status)) is not None:
            intents[kind.KIND] = targets


def task_intent(
    kind: type[B], **moves: Unpack[Moves]
) -> Callable[[Callable[[World, Proposal[B], Task], list[Entry]]], Decider]:
    """Declare the rule of an intent about a task. It is refused in a status not in `moves`."""
    _add_moves(TRANSITIONS, kind, **moves)

    def declare(decide: Callable[[World, Proposal[B], Task], list[Entry]]) -> Decider:
        @rules.decide(kind)
        @wraps(decide)
        def decide_if_taken(world: World, proposal: Proposal[B]) -> list[Entry]:
            task = task_of(proposal)
            entries = decide(world, proposal, task)  # first, since its refusals are more exact
            _require_move(task, kind.KIND)
            return entries

        return decide_if_taken

    return declare


def changes_task(
    *kinds: type[F], affects_status: bool = True
) -> Callable[[Callable[[Task, Entry, F], Task]], Callable[[Task, Entry, F], Task]]:
    """Declare how an event changes its task. The result is saved, with all derived from it."""
    MOVING_EVENTS.extend(kinds if affects_status else ())

    def declare(change: Callable[[Task, Entry, F], Task]) -> Callable[[Task, Entry, F], Task]:
        @rules.evolve(*kinds, having="task_id")
        @wraps(change)
        def change_and_save(state: MutableState, entry: Entry, facts: F) -> None:
            before = state.require(Task, entry.task_id)
            task = change(_heard_from(before, entry), entry, facts)
            _save(state, before, _open_approval(task, entry), entry.at)
            still_open = {each.event_id for each in task.questions}
            for each in before.questions:
                if each.event_id not in still_open:
                    delivery.settle(state, each.event_id, each.asked)
            if task.status == "completed" and not before.is_final:
                _meet_dependency(state, task, entry.at)

        return change

    return declare


def task_of(proposal: Proposal[i.Body]) -> Task:
    """The task that an intent is about. If the task has ended, that refusal comes first."""
    task, kind = proposal.about(Task), proposal.body.KIND
    if task is None:
        raise invalid(f"{kind} needs `task_id`.")
    if task.is_final:
        if not sees_task(proposal.sender, task):
            raise not_a_party(task.task_id)
        _require_move(task, kind)
    return task


def _require_move(task: Task, kind: str) -> None:
    if kind in TRANSITIONS[task.status] or (
        task.assignment == "collaborative" and kind in JOINING[task.status]
    ):
        return
    if task.is_final:
        raise Refusal(
            "task_closed",
            f"{task.task_id} is {task.status}, which is final, so it takes no {kind}.",
            f"For rework, request a new task with follow_up_of {task.task_id}.",
        )
    if kind == "accept_task":
        raise _already_assigned(task, "Leave it; you will hear if it opens again.")
    raise Refusal(
        "wrong_state",
        f"{task.task_id} is {task.status}, so it takes no {kind}.",
        "Read the task to see what it waits on.",
    )


# --- Requesting ---


@rules.decide(i.RequestTask)
def request(world: World, proposal: Proposal[i.RequestTask]) -> list[Entry]:
    sender, to, body, policy = proposal.sender, proposal.to, proposal.body, world.settings.policy
    if to is None:
        raise invalid("request_task needs `to`.", "Name participants, select a role, or broadcast.")
    if thread := proposal.about(Thread):
        require_member(sender, thread)
    unmet = [
        each for each in body.depends_on if _readable(world, sender, each).status != "completed"
    ]
    cause = thread.event_id if thread else None
    if body.follow_up_of:
        earlier = _readable(world, sender, body.follow_up_of)
        cause = earlier.end_event_id or earlier.event_id
    _require_workers_for(to, tokens=body.tokens, here=body.here)
    candidates = _candidates_for(world, sender, to)
    facts = f.TaskRequested(
        assignment="first" if to.workers else body.assignment or policy.assignment,
        to=to,
        candidates=candidates,
        stale_seconds=float(policy.stale_seconds),
        depends_on=body.depends_on,
        follow_up_of=body.follow_up_of,
        lease_seconds=body.lease_seconds or policy.lease_seconds,
        tokens=body.tokens,
        here=body.here,
        review=body.review,
    )
    return [
        Entry(
            facts=facts,
            recipients=() if unmet else candidates,
            project=routing.project_for(world.state, sender, to),
            task_id=next_id(world.state, "t"),
            thread_id=next_id(world.state, "th"),
            caused_by=cause,
        )
    ]


def _require_workers_for(to: i.Addressees, **options: object) -> None:
    for name, value in options.items():
        if value and not to.workers:
            raise invalid(
                f"`{name}` goes only with a new worker.", "Address `new:any`, or leave it out."
            )


def _candidates_for(
    world: World, sender: Participant, to: i.Addressees, thread: Thread | None = None
) -> tuple[str, ...]:
    if to.workers:  # it is offered to nobody: the subject `workers` reacts to the event
        return ()
    needed_roles = world.settings.policy.accept_roles
    found = routing.resolve(world.state, sender, to, thread, needed_roles=needed_roles)
    for name in to.participants:  # no selection takes in a worker
        if world.state.roster()[name].worker_of:
            raise invalid("A worker has one task, and takes no other.", "Address `new:any`.")
    if not found and not to.queue:
        hint = "Choose from who is here, or set `queue` to let the task wait for a match to join."
        if needed_roles:
            hint += f" The policy lets only {' or '.join(needed_roles)} accept."
        raise routing.no_recipients(sender, to, hint)
    return found


def _readable(world: World, reader: Participant, task_id: str) -> Task:
    task = world.state.get(Task, task_id)
    if task is None or not sees_task(reader, task):
        raise not_found("task", task_id)
    return task


@rules.evolve(f.TaskRequested)
def _on_requested(state: MutableState, entry: Entry, facts: f.TaskRequested) -> None:
    task_id = entry.task_id
    assert task_id and entry.thread_id
    use_id(state, task_id)
    unmet = []
    for each in facts.depends_on:
        dependency = state.require(Task, each)
        if dependency.status != "completed":
            unmet.append(dependency.task_id)
            state.put(replace(dependency, dependents=(*dependency.dependents, task_id)))
    task = Task(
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
        review=facts.review,
        reviews=facts.reviews,
    )
    _save(state, None, task, entry.at)


@changes_task(f.TaskOffered)
def _offered(task: Task, entry: Entry, facts: f.TaskOffered) -> Task:
    kept = () if facts.reason == "ready" else task.offered
    return replace(task, offered=union(kept, entry.recipients), offer_event_id=entry.event_id)


# --- Accepting and declining ---


@task_intent(i.AcceptTask, open=("assigned",))
def accept(world: World, proposal: Proposal[i.AcceptTask], task: Task) -> list[Entry]:
    sender = proposal.sender
    needed_roles = world.settings.policy.accept_roles
    if needed_roles and not sender.has_any_role(needed_roles):
        raise Refusal(
            "role_not_allowed",
            f"The policy lets only {' or '.join(needed_roles)} accept tasks.",
            "Decline it, so that its requester can offer it to someone else.",
        )
    will_be_offered = task.unmet and routing.matches(
        task.audience, world.state.roster()[task.requester], sender
    )
    if sender.name not in task.offered and not will_be_offered:
        raise _not_offered(task)
    if task.unmet:
        raise Refusal(
            "task_not_ready",
            f"{task.task_id} waits on {', '.join(task.unmet)}.",
            "Leave it; it will be offered if its dependencies are completed.",
        )
    if sender.name in task.assignees:
        raise _already_assigned(task, "It is yours already: get on with it.")
    terms = _claim_terms(world, task, sender) if task.assignment == "pick" else None
    return [_to_parties(world, proposal, task, f.TaskAccepted(opens=terms))]


_add_moves(
    JOINING,
    i.AcceptTask,
    assigned=(),
    in_progress=(),
    blocked=("assigned", "in_progress"),
    submitted=(),
)


def _claim_terms(world: World, task: Task, claimant: Participant) -> f.ApprovalTerms | None:
    for pending in task.approvals:
        if pending.subject == "claim" and pending.asker == claimant.name:
            raise Refusal(
                "already_claimed",
                f"Your claim on {task.task_id} is pending as {pending.approval_id}.",
                "Wait for the decision before you start.",
            )
    return _review_terms(world, task, claimant, "claim")


@changes_task(f.TaskAccepted)
def _accepted(task: Task, entry: Entry, facts: f.TaskAccepted) -> Task:
    if facts.opens:
        return replace(task, declined=without(task.declined, entry.sender))
    return _assign(task, entry.sender, entry.event_id)


@task_intent(
    i.DeclineTask,
    open=(),
    assigned=("open", "failed", "blocked"),
    in_progress=("open", "failed", "assigned", "blocked"),
    blocked=("open", "failed", "assigned", "in_progress"),
    submitted=("open", "failed", "assigned", "in_progress", "blocked"),
)
def decline(world: World, proposal: Proposal[i.DeclineTask], task: Task) -> list[Entry]:
    name = proposal.sender.name
    if proposal.body.failed:
        require_assignee(task, name)
    elif name not in (*task.offered, *task.assignees):
        raise _not_offered(task)
    if name in task.declined and name not in task.assignees:
        raise Refusal(
            "wrong_state", f"You have already declined {task.task_id}.", "Nothing more is needed."
        )
    facts = f.TaskDeclined(failed=proposal.body.failed, held=name in task.assignees)
    entries = [_to_parties(world, proposal, task, facts)]
    if proposal.body.failed and task.assignees == (name,):
        entries.append(about(task, f.TaskFailed()))
    return entries


@changes_task(f.TaskDeclined)
def _declined(task: Task, entry: Entry, _: f.TaskDeclined) -> Task:
    return replace(_leave(task, entry.sender), declined=union(task.declined, [entry.sender]))


@changes_task(f.TaskFailed)
def _failed(task: Task, entry: Entry, _: f.TaskFailed) -> Task:
    return _end(task, entry, "failed")


# --- Working ---


@task_intent(
    i.ReportProgress,
    assigned=("in_progress",),
    in_progress=(),
    blocked=(),
    submitted=(),
)
def report_progress(world: World, proposal: Proposal[i.ReportProgress], task: Task) -> list[Entry]:
    require_assignee(task, proposal.sender.name)
    facts = f.ProgressReported(percent=proposal.body.percent)
    return [_to_parties(world, proposal, task, facts, wakes=False)]


@changes_task(f.ProgressReported)
def _progressed(task: Task, entry: Entry, facts: f.ProgressReported) -> Task:
    percent = task.percent if facts.percent is None else facts.percent
    return replace(_change_holder(task, entry.sender, worked=True), percent=percent)


@task_intent(
    i.SubmitResult,
    assigned=("submitted", "completed"),
    in_progress=("submitted", "completed"),
    blocked=("submitted", "completed"),
    submitted=("completed",),
)
def submit(world: World, proposal: Proposal[i.SubmitResult], task: Task) -> list[Entry]:
    sender = proposal.sender
    require_assignee(task, sender.name)
    terms = result_terms(world, task, sender)
    return [_to_parties(world, proposal, task, f.ResultSubmitted(opens=terms))]


def result_terms(world: World, task: Task, submitter: Participant) -> f.ApprovalTerms | None:
    if needs_human(world, task, submitter):
        humans = approvals.holders_of(world, (APPROVER,), task.project, humans_only=True)
        return f.ApprovalTerms("result", without(humans, submitter.name) or humans)
    return _review_terms(world, task, submitter, "result")


def needs_human(world: World, task: Task, submitter: Participant) -> bool:
    review = world.settings.policy.human_review
    return (
        review.always
        or (task.project or "").casefold() in review.projects
        or task.priority in review.priorities
        or submitter.has_any_role(review.roles)
    )


@changes_task(f.ResultSubmitted)
def _submitted(task: Task, entry: Entry, facts: f.ResultSubmitted) -> Task:
    task = _judge(task, lambda each: each.is_on_its_way and each.by == entry.sender, "cancelled")
    submission = Submission(
        event_id=entry.event_id,
        by=entry.sender,
        approval_id=entry.approval_id,
        status="pending",
        is_change=facts.is_change,
    )
    return replace(
        _change_holder(task, entry.sender, worked=True),
        submissions=(*task.submissions, submission),
        questions=tuple(each for each in task.questions if each.asker != entry.sender),
    )


@changes_task(f.ReviewRequested, f.ChangeShown)
def _put_to_review(task: Task, entry: Entry, facts: f.ReviewRequested) -> Task:
    is_change = isinstance(facts, f.ChangeShown)
    submissions = (
        replace(each, approval_id=entry.approval_id, is_change=is_change)
        if each.event_id == facts.submission
        else each
        for each in task.submissions
    )
    return replace(task, submissions=tuple(submissions))


@changes_task(f.ChangeReturned)
def _returned(task: Task, _: Entry, facts: f.ChangeReturned) -> Task:
    return _judge(task, lambda each: each.event_id == facts.submission, "rejected")


@changes_task(f.TaskCompleted)
def _completed(task: Task, entry: Entry, facts: f.TaskCompleted) -> Task:
    task = _judge(task, lambda each: each.event_id == facts.submission, "approved")
    return _end(task, entry, "completed")


# --- Cancelling and reassigning ---


@task_intent(
    i.CancelTask,
    open=("cancelled",),
    assigned=("cancelled",),
    in_progress=("cancelled",),
    blocked=("cancelled",),
    submitted=("cancelled",),
)
def cancel(world: World, proposal: Proposal[i.CancelTask], task: Task) -> list[Entry]:
    sender = proposal.sender
    _require_requester(task, sender, "cancel")
    entry = _to_parties(world, proposal, task, f.TaskCancelled())
    entry.recipients = union(entry.recipients, without(task.candidates, sender.name))
    return [entry]


@changes_task(f.TaskCancelled)
def _cancelled(task: Task, entry: Entry, _: f.TaskCancelled) -> Task:
    return _end(task, entry, "cancelled")


@task_intent(
    i.ReassignTask,
    open=(),
    assigned=("open",),
    in_progress=("open",),
    blocked=("open",),
    submitted=("open",),
)
def reassign(world: World, proposal: Proposal[i.ReassignTask], task: Task) -> list[Entry]:
    sender, to = proposal.sender, proposal.to
    if to is None:
        raise invalid("reassign_task needs `to`.")
    _require_requester(task, sender, "reassign")
    _require_workers_for(to, tokens=proposal.body.tokens)
    if to.selects and not to.project:
        # The owner has no project, and must not spill a task into all the others.
        to = replace(to, project=task.project)
    windows = (name for name in task.assignees if to.workers and world.state.roster()[name].client)
    thread = None if sender.is_owner else proposal.about(Thread)  # the owner may bring in anyone
    # The selection is the requester's, so that the requester is not offered its own task.
    candidates = _candidates_for(world, world.state.roster()[task.requester], to, thread)
    return [
        about(
            task,
            f.TaskReassigned(
                to=to,
                candidates=candidates,
                tokens=proposal.body.tokens,
                taken_from=next(windows, None),
            ),
            recipients=union(
                () if task.unmet else candidates, task.parties_other_than(sender.name)
            ),
            caused_by=task.event_id,
        )
    ]


@changes_task(f.TaskReassigned)
def _reassigned(task: Task, entry: Entry, facts: f.TaskReassigned) -> Task:
    return replace(
        _leave(task, *task.assignees, *without(task.offered, task.requester, *facts.candidates)),
        audience=facts.to,
        offered=facts.candidates,
        declined=(),
        offer_event_id=entry.event_id,
    )


@task_intent(i.DropDependency, open=())
def drop_dependency(world: World, proposal: Proposal[i.DropDependency], task: Task) -> list[Entry]:
    dependency = proposal.body.dependency
    _require_requester(task, proposal.sender, "change the dependencies of")
    if dependency not in task.unmet:
        waits = f"It waits for {', '.join(task.unmet) or 'no task'}."
        raise Refusal("wrong_state", f"{task.task_id} does not wait for {dependency}.", waits)
    return [_to_parties(world, proposal, task, f.DependencyDropped(dependency=dependency))]


@changes_task(f.DependencyDropped, affects_status=False)
def _dependency_dropped(task: Task, _: Entry, facts: f.DependencyDropped) -> Task:
    gone = facts.dependency
    return replace(task, depends_on=without(task.depends_on, gone), unmet=without(task.unmet, gone))


@rules.evolve(f.DependencyDropped)
def _dependent_left(state: MutableState, entry: Entry, facts: f.DependencyDropped) -> None:
    needed = state.require(Task, facts.dependency)
    state.put(replace(needed, dependents=without(needed.dependents, str(entry.task_id))))


# --- Questions ---


@task_intent(
    i.AskClarification,
    open=(),
    assigned=("blocked",),
    in_progress=("blocked",),
    blocked=(),
    submitted=(),
)
def ask(world: World, proposal: Proposal[i.AskClarification], task: Task) -> list[Entry]:
    sender = proposal.sender
    if sender.name not in (task.requester, *task.assignees, *task.offered):
        raise not_a_party(task.task_id)
    addressed = (
        _addressed(world, proposal) or task.parties_other_than(sender.name) or task.candidates
    )
    asked = without(addressed, sender.name)
    if not asked:
        raise Refusal(
            "no_recipients",
            f"There is nobody else on {task.task_id} to ask.",
            "Name who should answer in `to`.",
        )
    facts = f.QuestionAsked(blocking=proposal.body.blocking)
    return [about(task, facts, recipients=asked, caused_by=_task_cause(task, sender.name))]


@changes_task(f.QuestionAsked)
def _asked(task: Task, entry: Entry, facts: f.QuestionAsked) -> Task:
    question = Question(
        event_id=entry.event_id,
        asker=entry.sender,
        asked=entry.recipients,
        blocking=facts.blocking and entry.sender in task.assignees,
    )
    return replace(task, questions=(*task.questions, question))


@task_intent(
    i.AnswerClarification,
    open=(),
    assigned=(),
    in_progress=(),
    blocked=("assigned", "in_progress"),
    submitted=(),
)
def answer(world: World, proposal: Proposal[i.AnswerClarification], task: Task) -> list[Entry]:
    sender = proposal.sender
    if not sees_task(sender, task):
        raise not_a_party(task.task_id)
    question = _question_to_answer(task, sender, proposal.body.question)
    told = union([question.asker], task.parties_other_than(), _addressed(world, proposal))
    return [
        about(
            task,
            f.QuestionAnswered(question=question.event_id),
            recipients=without(told, sender.name),
            caused_by=question.event_id,
        )
    ]


def _question_to_answer(task: Task, sender: Participant, event_id: int | None) -> Question:
    meant = [each for each in task.questions if event_id in (None, each.event_id)]
    if not meant:
        which = "No question" if event_id is None else f"No question {event_id}"
        raise Refusal(
            "no_open_question",
            f"{which} is open on {task.task_id}.",
            "It may have been answered already. To add something, send a message.",
        )
    for question in meant:
        if sender.name in question.asked:
            return question
    if sender.is_owner:
        return meant[0]
    raise Refusal(
        "not_asked",
        f"You were not asked question {meant[0].event_id} on {task.task_id}.",
        "To add something, send a message.",
    )


@changes_task(f.QuestionAnswered)
def _answered(task: Task, _: Entry, facts: f.QuestionAnswered) -> Task:
    still_open = (each for each in task.questions if each.event_id != facts.question)
    return replace(task, questions=tuple(still_open))


# --- Notes, which the subject `messages` decides ---


_add_moves(
    TRANSITIONS,
    i.SendMessage,
    open=(),
    assigned=(),
    in_progress=(),
    blocked=(),
    submitted=(),
    completed=(),
    cancelled=(),
    failed=(),
)


@rules.extend(i.SendMessage)
def _note_on_task(send: Decider, world: World, proposal: Proposal[i.SendMessage]) -> list[Entry]:
    """While nobody holds the task, a note is kept for whoever is offered it later."""
    [note], task, name = send(world, proposal), proposal.about(Task), proposal.sender.name
    if task is None or proposal.to:
        return [note]
    if task.holders or task.is_final or name in task.candidates:
        note.recipients = task.parties_other_than(name) or without(task.candidates, name)
    else:
        note.facts = f.MessageSent(wake=proposal.body.wake, kept=True)
        note.recipients = without(union([task.requester], task.candidates), name)
    return [note]


@changes_task(f.MessageSent, affects_status=False)
def _noted(task: Task, entry: Entry, facts: f.MessageSent) -> Task:
    # Events of format 1 lack `kept`, so a note without recipients is kept too.
    if task.is_final or task.holders or (entry.recipients and not facts.kept):
        return task
    note = KeptNote(entry.event_id, entry.sender, (entry.sender, *entry.recipients))
    return replace(task, notes=(*task.notes, note))


@changes_task(f.ItemForwarded, affects_status=False)
def _note_forwarded(task: Task, entry: Entry, facts: f.ItemForwarded) -> Task:
    notes = (
        replace(each, readers=union(each.readers, entry.recipients))
        if each.event_id == facts.item
        else each
        for each in task.notes
    )
    return replace(task, notes=tuple(notes))


def thread_has_ended(state: State, thread: Thread) -> bool:
    return state.require(Task, thread.task_id).is_final if thread.task_id else thread.ended


# --- Approvals, which the subject `approvals` decides ---


for _asking in (i.RequestApproval, i.AskQuestion):
    _add_moves(
        TRANSITIONS,
        _asking,
        open=(),
        assigned=("blocked",),
        in_progress=("blocked",),
        blocked=(),
        submitted=(),
    )

_add_moves(
    TRANSITIONS,
    i.CancelApproval,
    open=(),
    assigned=(),
    in_progress=(),
    blocked=("assigned", "in_progress"),
    submitted=(),
)

_add_moves(
    TRANSITIONS,
    i.RespondApproval,
    open=("assigned",),
    assigned=(),
    in_progress=(),
    blocked=("assigned", "in_progress"),
    submitted=("completed", "in_progress", "blocked"),
)

# An approval may name a task that has ended, such as one to commit its work. It moves nothing.
for _kind in (i.RequestApproval, i.AskQuestion, i.CancelApproval, i.RespondApproval):
    _add_moves(TRANSITIONS, _kind, completed=(), cancelled=(), failed=())


@rules.extend(i.RequestApproval)
def _approval_on_task(
    ask: Decider, world: World, proposal: Proposal[i.RequestApproval]
) -> list[Entry]:
    if (task := proposal.about(Task)) is None:
        return ask(world, proposal)
    if not sees_task(proposal.sender, task):
        raise not_a_party(task.task_id)
    _require_move(task, i.RequestApproval.KIND)
    [asked] = ask(world, proposal)
    asked.caused_by = _task_cause(task, proposal.sender.name)
    return [asked]


@changes_task(f.ApprovalRequested, f.QuestionPut, *approvals.APPROVAL_ENDS)
def _approval_changed(task: Task, entry: Entry, facts: f.Facts) -> Task:
    """A new approval needs nothing here: `changes_task` adds it, whichever event opens it."""
    closed = next((each for each in task.approvals if each.approval_id == entry.approval_id), None)
    status = approvals.closing_status(facts)
    if closed is None or status is None:
        return task
    task = replace(task, approvals=tuple(each for each in task.approvals if each is not closed))
    if closed.subject == "result":

        def is_settled(each: Submission) -> bool:
            is_decisive = status == "rejected" or not each.is_change
            return each.approval_id == closed.approval_id and is_decisive

        return _judge(task, is_settled, status)
    if closed.subject == "claim" and status == "approved":
        return _assign(task, closed.asker, entry.event_id)
    if closed.subject == "claim" and status == "rejected":
        return replace(task, declined=union(task.declined, [closed.asker]))
    return task


def _review_terms(
    world: World, task: Task, asker: Participant, subject: f.Subject
) -> f.ApprovalTerms | None:
    """The requester reviews if the policy lets it, and needs no review of its own work."""
    if approvals.may_decide(world, world.state.roster()[task.requester], subject):
        return None if asker.name == task.requester else f.ApprovalTerms(subject, (task.requester,))
    roles = (APPROVER, *world.settings.policy.approve_roles)
    holders = approvals.holders_of(world, roles, task.project)
    return f.ApprovalTerms(subject, without(holders, asker.name) or holders)


def _terms_under_task_title(state: State, approval: Approval, texts: Texts) -> Terms:
    task = state.require(Task, approval.task_id)
    shown = texts.content(approval.event_id)
    for addition in TERMS_ADDITIONS:
        shown = shown | addition(state, approval, texts)
    return texts.content(task.event_id)["title"], shown


# What later subjects add to the terms of a claim or a result.
TERMS_ADDITIONS: list[Callable[[State, Approval, Texts], dict[str, Any]]] = [earlier_rejection]


_NEWS: dict[f.Subject, str] = {"claim": "claims a task", "result": "has a result for review"}

for _name, _news in _NEWS.items():
    ApprovalSubject(
        name=_name,
        described_as=f"{{asker}}'s {_name}",
        announced_as=f"{{asker}} {_news}",
        terms=_terms_under_task_title,
        is_among_colleagues=True,
        also_tells=lambda state, it: state.require(Task, it.task_id).parties_other_than(),
    )


# --- Silence, which `reactions.check_silence` judges ---


@changes_task(f.TaskStalled)
def _stalled(task: Task, _: Entry, facts: f.TaskStalled) -> Task:
    return _change_holder(task, facts.assignee, stale=True)


@changes_task(f.LeaseExpired, f.TaskDropped)
def _lost(task: Task, _: Entry, facts: f.Facts) -> Task:
    assert isinstance(facts, f.LeaseExpired | f.TaskDropped)
    return _leave(task, facts.assignee)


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


def _run_clock(task: Task, holder: Holder, at: datetime) -> Holder:
    """A holder's silence counts only while it could be working. A worker's runner watches it."""
    could_work = task.status in ("assigned", "in_progress") and not is_waiting(task, holder.name)
    if task.audience.workers or not could_work:
        return replace(holder, clock_started_at=None, stale=False)
    return holder if holder.clock_started_at else replace(holder, clock_started_at=at)


# --- Adoption ---


def adopt(
    state: State, old: str, new: str, unread: Iterable[Entry], by: str = OWNER
) -> list[Entry]:
    """Hand the tasks and the `unread` items of `old` to `new`, and retire `old`."""
    leaver, heir = named(state, old), not_a_host(state, new)
    if old == new:
        raise invalid("`into` names the participant that is being adopted.")
    if leaver.is_owner:
        raise invalid("The owner cannot be adopted.")
    if leaver.kind == "human" and heir.kind != "human":
        raise invalid("An agent cannot adopt a human, whose decisions would pass to it.")
    if heir.worker_of and by != BROKER:
        raise invalid(
            "A worker has one task, and adopts nobody.", "Reassign the task to `new:any`."
        )
    if not may_meet(leaver, heir):
        raise invalid(f"That would take the work of {old} into or out of a confinement.")
    adopted = f.ParticipantAdopted(participant_id=old, into=new)
    entries = [Entry(facts=adopted, sender=by, recipients=(new,), project=leaver.project)]
    stakes = state.find(Stake, participant=old, active=True)
    for _, task_id in sorted(
        {(s.task_event_id, s.task_id) for s in stakes if s.relation != "guest"}
    ):
        task = state.require(Task, task_id)
        told = (new, *without(task.parties_other_than(), old, new))
        leaves = bool(task.audience.workers) and old in task.assignees and not heir.worker_of
        handed = f.TaskHandedOver(participant_id=old, into=new, leaves_workers=leaves)
        entries.append(about(task, handed, recipients=told, wakes=False))
    entries += (_forward(item, new) for item in unread if new not in item.recipients)
    if not leaver.retired:
        entries.append(retire(leaver))
    return entries


def _forward(item: Entry, heir: str) -> Entry:
    """A new event, since the item's own id may already be behind the heir's cursor."""
    facts = item.facts
    if not isinstance(facts, f.ItemForwarded):
        author = facts.requester if isinstance(facts, f.TaskOffered) else item.sender
        facts = f.ItemForwarded(item=item.event_id, item_kind=facts.KIND, author=author)
    return Entry(
        facts=facts,
        recipients=(heir,),
        wakes=item.wakes,
        priority=item.priority,
        private=item.private,
        project=item.project,
        task_id=item.task_id,
        thread_id=item.thread_id,
        approval_id=item.approval_id,
        hook_id=item.hook_id,
        quotes=item.quotes or item.event_id,
    )


@changes_task(f.TaskHandedOver)
def _handed_over(task: Task, _: Entry, facts: f.TaskHandedOver) -> Task:
    old, new = facts.participant_id, facts.into

    def heir(name: str) -> str:
        return new if name == old else name

    def heirs(names: tuple[str, ...]) -> tuple[str, ...]:
        return union([heir(name) for name in names])

    def inherited(each: OpenApproval) -> OpenApproval:
        asker, approvers = approvals.inherited(each.asker, each.approvers, old, new)
        return replace(each, asker=asker, approvers=approvers)

    holders = {heir(each.name): each for each in sorted(task.holders, key=lambda h: h.worked)}
    audience = i.Addressees(participants=(new,)) if facts.leaves_workers else task.audience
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
        approvals=tuple(map(inherited, task.approvals)),
        submissions=tuple(
            replace(each, by=heir(each.by)) if each.is_on_its_way else each
            for each in task.submissions
        ),
    )


# --- What the rules of intents share ---


def sees_task(reader: Participant, task: Task) -> bool:
    return reader.is_owner or reader.belongs_to(task.project) or reader.name in task.guests


declare_named(Task, "task_id", lambda _, reader, it: sees_task(reader, it), is_implied=True)


def require_assignee(task: Task, name: str) -> None:
    if name not in task.assignees:
        raise Refusal(
            "not_assignee",
            f"You do not hold {task.task_id}.",
            "Accept it first."
            if name in task.candidates
            else "Stop work on it; if you have something of use, send it in a message.",
        )


def _require_requester(task: Task, sender: Participant, verb: str) -> None:
    if sender.name != task.requester and not sender.is_owner:
        raise Refusal(
            "not_requester",
            f"Only the requester of {task.task_id} may {verb} it.",
            "To be rid of it, decline it; otherwise send its requester a message.",
        )


def _not_offered(task: Task) -> Refusal:
    return Refusal(
        "not_offered",
        f"{task.task_id} was not offered to you.",
        "If you should have it, ask its requester to reassign it to you.",
    )


def _already_assigned(task: Task, hint: str) -> Refusal:
    return Refusal(
        "already_assigned",
        f"{task.task_id} is already held by {', '.join(task.assignees)}.",
        hint,
        assignees=task.assignees,
    )


def about(task: Task, facts: f.Facts, **fields: Any) -> Entry:
    """An entry in a task's thread."""
    return Entry(
        facts=facts, task_id=task.task_id, thread_id=task.thread_id, project=task.project, **fields
    )


def _to_parties(
    world: World, proposal: Proposal[i.Body], task: Task, facts: f.Facts, **fields: Any
) -> Entry:
    """The sender's own entry: for the other parties, any approvers, and whoever `to` adds."""
    sender = proposal.sender
    approvers = facts.opens.approvers if facts.opens else ()
    return about(
        task,
        facts,
        recipients=union(
            task.parties_other_than(sender.name), approvers, _addressed(world, proposal)
        ),
        approval_id=next_id(world.state, "a") if facts.opens else None,
        caused_by=_task_cause(task, sender.name),
        **fields,
    )


def _addressed(world: World, proposal: Proposal[i.Body]) -> tuple[str, ...]:
    """Those whom the intent's `to` brings into the task's thread."""
    if proposal.to is None:
        return ()
    return routing.route(world.state, proposal.sender, proposal.to, proposal.about(Thread))


def _task_cause(task: Task, name: str) -> int:
    """The event that brought `name` to the task."""
    if holder := task.holder(name):
        return holder.event_id
    return task.offer_event_id if name in task.offered else task.event_id


# --- What the changes share ---


def _assign(task: Task, name: str, event_id: int) -> Task:
    holders = (*task.holders, Holder(name=name, event_id=event_id))
    return replace(task, holders=holders, declined=without(task.declined, name))


def _leave(task: Task, *names: str) -> Task:
    """Take `names` off the task, with their questions and those that only they could answer."""
    questions = (
        replace(question, asked=without(question.asked, *without(names, task.requester)))
        for question in task.questions
        if question.asker not in names
    )
    return replace(
        _judge(task, lambda each: each.is_on_its_way and each.by in names, "cancelled"),
        holders=tuple(holder for holder in task.holders if holder.name not in names),
        questions=tuple(question for question in questions if question.asked),
    )


def _change_holder(task: Task, name: str, **changes: Any) -> Task:
    holders = (replace(each, **changes) if each.name == name else each for each in task.holders)
    return replace(task, holders=tuple(holders))


def _judge(task: Task, which: Callable[[Submission], bool], status: ApprovalStatus) -> Task:
    judged = (replace(each, status=status) if which(each) else each for each in task.submissions)
    return replace(task, submissions=tuple(judged))


def _end(task: Task, entry: Entry, status: TaskStatus) -> Task:
    task = _judge(task, lambda each: each.is_on_its_way, "cancelled")
    return replace(task, status=status, end_event_id=entry.event_id, questions=(), notes=())


# --- What follows from every change ---


def _heard_from(task: Task, entry: Entry) -> Task:
    """Any event that a holder sends ends its silence."""
    if task.holder(entry.sender) is None:
        return task
    return _change_holder(task, entry.sender, stale=False, clock_started_at=None)


def _open_approval(task: Task, entry: Entry) -> Task:
    terms = entry.facts.opens
    if terms is None or not SUBJECTS[terms.subject].is_among_colleagues:
        return task
    assert entry.approval_id
    facts = entry.facts
    may_block = facts.blocking if isinstance(facts, f.QuestionPut) else terms.subject == "request"
    opened = OpenApproval(
        approval_id=entry.approval_id,
        subject=terms.subject,
        asker=terms.asker or entry.sender,
        approvers=terms.approvers,
        blocking=may_block and entry.sender in task.assignees and not task.is_final,
    )
    return replace(task, approvals=(*task.approvals, opened))


def let_see(state: MutableState, task: Task, name: str) -> None:
    if not sees_task(state.roster()[name], task):
        _save(state, task, replace(task, guests=(*task.guests, name)), task.updated_at)


def _save(state: MutableState, before: Task | None, task: Task, at: datetime) -> None:
    """Store the task with all that is derived from it: status, guests, timer and stakes."""
    roster, guests = state.roster(), task.guests
    for name in (task.requester, *task.offered, *task.assignees, *_consulted(task)):
        if not roster[name].belongs_to(task.project) and name not in guests:
            guests += (name,)
    task = replace(task, status=_derive_status(task), guests=guests, updated_at=at)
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


def _derive_status(task: Task) -> TaskStatus:
    """The first case that applies. Only the events that end a task set a status themselves."""
    if task.is_final:
        return task.status
    if task.submissions and any(submission.status == "pending" for submission in task.submissions):
        return "submitted"
    if not task.holders:
        return "open"
    if all(is_waiting(task, holder.name) for holder in task.holders):
        return "blocked"
    return "in_progress" if any(holder.worked for holder in task.holders) else "assigned"


def is_waiting(task: Task, name: str) -> bool:
    """Whether an assignee waits on a question or an approval of its own."""
    return any(each.blocking and each.asker == name for each in task.questions) or any(
        each.blocking and each.asker == name for each in task.approvals
    )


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


def _meet_dependency(state: MutableState, completed: Task, at: datetime) -> None:
    for dependent in (state.require(Task, each) for each in completed.dependents):
        met = replace(dependent, unmet=without(dependent.unmet, completed.task_id))
        _save(state, dependent, met, at)
