"""How a submission becomes a change, is checked, and is returned or withdrawn.

    submit -> checking -> reviewing -> deciding -> landing -> landed

Each of the four stages in the middle can lead to `returned` or to `withdrawn`.
"""

from typing import Any

from msgspec.structs import replace

from intentd.kernel.records import Participant
from intentd.kernel.rules import Decider, Rules, Stage
from intentd.kernel.world import MutableState, Proposal, State, World, next_id, union
from intentd.protocol import change_facts as c
from intentd.protocol import facts as f
from intentd.protocol import worker_facts as w
from intentd.protocol.changes import FAULT_WORDS, Fault
from intentd.protocol.intents import SubmitResult
from intentd.protocol.names import OWNER
from intentd.protocol.problems import Refusal, invalid
from intentd.protocol.taint import Taint
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import ApprovalSubject, Terms, Texts
from intentd.subjects.changes.records import Change, ProjectSetup, Question
from intentd.subjects.changes.rules.projects import setup_of
from intentd.subjects.tasks.records import Submission, Task
from intentd.subjects.tasks.rules import machine as tasks
from intentd.subjects.workers.records import Job, Worker
from intentd.subjects.workers.rules import life

rules = Rules()

MOST_RETURNS = 3

# The events after which a change's submission may no longer be pending.
_ENDINGS = (f.ResultSubmitted, f.ApprovalAnswered, f.ChangeReturned, *tasks.HOLDERS_LEAVE)


def about(state: State, change: Change, facts: f.Facts, **fields: Any) -> Entry:
    return tasks.about(state.require(Task, change.task_id), facts, **fields)


def setup_for(state: State, change: Change) -> ProjectSetup:
    return setup_of(state, change.person, change.project)


def submission_of(state: State, change: Change) -> Submission:
    submissions = state.require(Task, change.task_id).submissions
    return next(each for each in reversed(submissions) if each.event_id == change.event_id)


def author_of(state: State, change: Change) -> Participant:
    return state.roster()[submission_of(state, change).by]


def taint_of(state: State, change: Change) -> Taint | None:
    """Whatever comes from its files, even a check's output, may carry what any writer has read."""
    own = change.taint or author_of(state, change).taint
    return own or life.taint_of_work(state, change.task_id)


def job_behind(state: State, change: Change) -> Job | None:
    return state.require(Job, change.task_id) if change.is_from_worktree else None


def under_way(state: State, entry: Entry) -> Change | None:
    change = state.get(Change, entry.task_id) if entry.task_id else None
    return change if change and change.is_under_way else None


def update(state: MutableState, entry: Entry, **changes: Any) -> None:
    """Whatever happens to a change, it is no longer held by what held it."""
    state.put(replace(state.require(Change, entry.task_id), **{"held": None} | changes))


# --- Submitting ---


@rules.extend(SubmitResult)
def _as_change(submit: Decider, world: World, proposal: Proposal[SubmitResult]) -> list[Entry]:
    [entry], sender, commit = submit(world, proposal), proposal.sender, proposal.body.commit
    task = tasks.task_of(proposal)
    _require_turn(world.state, task, sender, is_change=bool(sender.worker_of or commit))
    if not (sender.worker_of or commit):
        return [entry]
    if sender.is_host:
        raise Refusal("not_permitted", "An outside AI submits no commit.", "Leave `commit` out.")
    if not (sender.worker_of or task.project or sender.project):
        raise invalid(
            f"{task.task_id} belongs to no project, so there is no repository for its commit.",
            "Request such a task from inside the repository, or with --project.",
        )
    # A worker's change is its whole worktree, whatever it has committed.
    entry.facts = f.ResultSubmitted(is_change=True, commit=None if sender.worker_of else commit)
    entry.recipients, entry.approval_id = (), None  # they hear of it once it is checked
    return [entry]


def _require_turn(state: State, task: Task, sender: Participant, *, is_change: bool) -> None:
    """Another's result would complete the task, and so drop a change that is on its way."""
    for each in task.submissions:
        if each.status == "pending" and each.by != sender.name and (is_change or each.is_change):
            what = "change" if each.is_change else "result"
            detail = f"The {what} of {each.by} for {task.task_id} is on its way."
            raise Refusal("wrong_state", detail, "Wait until that is accepted or returned.")
    before = state.get(Change, task.task_id)
    if is_change and before and before.attempt and before.person != (sender.person or OWNER):
        detail = f"An earlier change for {task.task_id} may have landed."
        raise Refusal("wrong_state", detail, f"Wait until the runner of {before.person} has said.")


@rules.evolve(*_ENDINGS, having="task_id")
def _on_ending(state: MutableState, entry: Entry, facts: f.Facts) -> None:
    if (change := under_way(state, entry)) and not submission_of(state, change).is_on_its_way:
        is_returned = submission_of(state, change).status == "rejected"
        returns = change.returns + 1 if isinstance(facts, f.ChangeReturned) else change.returns
        update(state, entry, stage="returned" if is_returned else "withdrawn", returns=returns)
        if is_returned and (job := job_behind(state, change)) and not job.here:
            state.put(replace(job, catch_up=entry.event_id))


@rules.evolve(f.ResultSubmitted)
def _on_submitted(state: MutableState, entry: Entry, facts: f.ResultSubmitted) -> None:
    if not facts.is_change:
        return
    task, sender = state.require(Task, entry.task_id), state.roster()[entry.sender]
    job = state.require(Job, task.task_id) if sender.worker_of else None
    change = Change(
        task_id=task.task_id,
        event_id=entry.event_id,
        key=job.key if job else f"{task.task_id}-{entry.hash[:6]}",
        person=sender.person or OWNER,
        project=job.project if job else task.project or sender.project,
        is_from_worktree=job is not None,
        runner_id=job.runner_id if job else None,
        taint=facts.taint,
    )
    if before := state.get(Change, task.task_id):
        kept = ("returns", "reviews", "question", "attempt")
        change = replace(
            change,
            round=before.round + 1,
            taint=before.taint or facts.taint,
            earlier_candidate=before.candidate or before.earlier_candidate,
            **{name: getattr(before, name) for name in kept},
        )
        if before.attempt:  # only that runner can tell what became of it
            change = replace(change, runner_id=before.runner_id, target=before.target)
    state.put(change)


@rules.react(f.ResultSubmitted, w.WorkerExited, w.WorkerWaiting, w.WorkerEnded)
def propose(world: World, entry: Entry) -> list[Entry]:
    """A worker may edit on after it has submitted, so its change is its last snapshot."""
    state = world.state
    if (change := under_way(state, entry)) is None or change.commit or change.question:
        return []
    if isinstance(entry.facts, f.ResultSubmitted) and (commit := entry.facts.commit):
        return [about(state, change, c.ChangeProposed(commit=commit))]
    if (job := job_behind(state, change)) is None:
        return []
    worker = state.require(Worker, job.worker_id)
    is_at_rest = worker.waits_on == "review" or worker.state == "ended"
    # News may have queued it again, but it may be long before it has the tokens to read that.
    has_ended_turn = (worker.last_words_event_id or 0) > change.event_id
    if worker.process or not (is_at_rest or (has_ended_turn and worker.turn == worker.turns_ended)):
        return []
    if job.has_failed:
        return send_back(state, change, "unsaved", job.saved_event_id)
    if job.snapshot and job.changed_files:
        unsaved = None if job.is_whole else job.saved_event_id
        proposed = c.ChangeProposed(commit=job.snapshot, base=job.base, unsaved=unsaved)
        return [about(state, change, proposed)]
    task, author = state.require(Task, change.task_id), author_of(state, change)
    terms = tasks.result_terms(world, task, author) or f.ApprovalTerms("result", (OWNER,))
    plain = f.ReviewRequested(submission=change.event_id, opens=replace(terms, asker=author.name))
    return [put_to_review(state, change, plain)]


def put_to_review(state: State, change: Change, facts: f.ReviewRequested) -> Entry:
    assert facts.opens
    return about(
        state,
        change,
        replace(facts, taint=taint_of(state, change)),
        recipients=facts.opens.approvers,
        approval_id=next_id(state, "a"),
        quotes=change.event_id,
    )


@rules.evolve(f.ReviewRequested)
def _on_plain(state: MutableState, entry: Entry, _: f.ReviewRequested) -> None:
    change = state.require(Change, entry.task_id)
    if change.attempt:
        update(state, entry, stage="withdrawn")
    else:
        state.drop(Change, change.task_id)


@rules.evolve(c.ChangeProposed)
def _on_proposed(state: MutableState, entry: Entry, facts: c.ChangeProposed) -> None:
    update(
        state,
        entry,
        commit=facts.commit,
        base=facts.base,
        unsaved=facts.unsaved,
        ticket=entry.event_id,
    )


# --- Checking ---


@rules.evolve(c.ChangeInspected)
def _on_inspected(state: MutableState, entry: Entry, facts: c.ChangeInspected) -> None:
    seen = ("runner_id", "target", "candidate", "tree", "is_on_target", "flags")
    found = {name: getattr(facts, name) for name in seen}
    update(state, entry, inspection=entry.event_id, **found)
    if facts.taint:
        update(state, entry, taint=facts.taint)


@rules.evolve(c.ChangeChecked)
def _on_checked(state: MutableState, entry: Entry, facts: c.ChangeChecked) -> None:
    is_through = facts.passed and state.require(Change, entry.task_id).stage == "checking"
    update(
        state,
        entry,
        checks=entry.event_id,
        check_count=facts.count,
        passed_tree=facts.tree if facts.passed else None,
        checked_with=facts.checked_with,
        **{"stage": "reviewing"} if is_through else {},
    )


@rules.evolve(c.ChangeHeld)
def _on_held(state: MutableState, entry: Entry, facts: c.ChangeHeld) -> None:
    update(state, entry, held=entry.event_id)


# --- Returning ---


def send_back(state: State, change: Change, fault: Fault, quotes: int | None = None) -> list[Entry]:
    """After too many returns in a row, a person is asked first."""
    if change.returns < MOST_RETURNS:
        return [_returned(state, change, fault, quotes)]
    return [ask(state, change, quotes, question="go_on", fault=fault)]


def _returned(state: State, change: Change, fault: Fault, quotes: int | None) -> Entry:
    author = author_of(state, change)
    facts = f.ChangeReturned(submission=change.event_id, fault=fault, taint=taint_of(state, change))
    return about(state, change, facts, recipients=(author.name,), quotes=quotes)


def ask(state: State, change: Change, quotes: int | None = None, **question: Any) -> Entry:
    author = author_of(state, change)
    terms = f.ApprovalTerms("change", (change.person,), asker=author.name)
    facts = c.ChangeQuestioned(opens=terms, taint=taint_of(state, change), **question)
    fields = {"approval_id": next_id(state, "a"), "quotes": quotes}
    return about(state, change, facts, recipients=(change.person,), **fields)


@rules.evolve(c.ChangeQuestioned)
def _on_asked(state: MutableState, entry: Entry, facts: c.ChangeQuestioned) -> None:
    assert entry.approval_id
    asked: dict[str, Any] = {"fault": facts.fault, "digest": facts.digest}
    question = Question(approval_id=entry.approval_id, event_id=entry.event_id, **asked)
    update(state, entry, question=question)


@rules.react(f.ApprovalAnswered)
def follow_answer(world: World, entry: Entry) -> list[Entry]:
    state, facts = world.state, entry.facts
    assert isinstance(facts, f.ApprovalAnswered)
    if facts.subject != "change" or (change := under_way(state, entry)) is None:
        return []
    question, task = change.question, state.require(Task, change.task_id)
    assert question
    if facts.decision == "approved" and question.digest:
        return [about(state, change, c.ChangeResumed())]
    if facts.decision == "approved" or question.digest:
        note = f.ItemForwarded(item=entry.event_id, item_kind=facts.KIND, author=entry.sender)
        told = {"recipients": (author_of(state, change).name,), "quotes": entry.event_id}
        returned = _returned(state, change, question.fault or "check", question.event_id)
        return [returned, about(state, change, note, wakes=False, **told)]
    told = {"recipients": task.parties_other_than(entry.sender)}
    return [about(state, change, f.TaskCancelled(), sender=entry.sender, **told)]


@rules.evolve(f.ApprovalAnswered, having="task_id")
def _on_answered(state: MutableState, entry: Entry, facts: f.ApprovalAnswered) -> None:
    if facts.subject == "change":
        # The return that follows is the person's own, so it is not counted.
        change = state.require(Change, entry.task_id)
        assert change.question
        if not (change.question.digest and facts.decision == "approved"):
            update(state, entry, returns=-1)


@rules.evolve(c.ChangeResumed)
def _on_resumed(state: MutableState, entry: Entry, _: c.ChangeResumed) -> None:
    change = state.require(Change, entry.task_id)
    assert change.question and change.question.digest
    setup = setup_for(state, change)
    state.put(replace(setup, networked=union(setup.networked[-99:], [change.question.digest])))
    update(state, entry, question=None, ticket=entry.event_id)


@rules.evolve(f.ChangeReturned, f.ApprovalCancelled, having="task_id")
def _on_question_over(state: MutableState, entry: Entry, facts: f.Facts) -> None:
    change = state.get(Change, entry.task_id)
    if change and change.question and entry.approval_id in (None, change.question.approval_id):
        update(state, entry, question=None)


@rules.react(*_ENDINGS, stage=Stage.SETTLE)
def void_question(world: World, entry: Entry) -> list[Entry]:
    change = world.state.get(Change, entry.task_id) if entry.task_id else None
    if change is None or change.question is None:
        return []
    asked = world.state.require(Approval, change.question.approval_id)
    is_void = not change.is_under_way or change.question.event_id < change.event_id
    return [approvals.cancel(asked, "its change is gone")] * (is_void and asked.status == "pending")


@rules.react(f.ChangeReturned)
def without_author(world: World, entry: Entry) -> list[Entry]:
    """A worker that was stopped after it submitted cannot mend anything."""
    state = world.state
    change = state.require(Change, entry.task_id)
    if not change.is_from_worktree or life.current_worker(state, change.task_id):
        return []
    return [about(state, change, f.TaskDropped(assignee=author_of(state, change).name))]


def _terms(state: State, approval: Approval, texts: Texts) -> Terms:
    title = texts.content(state.require(Task, approval.task_id).event_id)["title"]
    asked = texts.body(approval.event_id)
    if asked["question"] == "network":
        heading = f"Let the set-up use the network, for: {title}"
        text = (
            "The set-up fails offline on this change, which may add a dependency. Approving runs "
            "it with the network, still sandboxed, for these manifests. Read `intentd diff "
            f"{approval.task_id}` first. Rejecting returns the change."
        )
    else:
        heading = f"Return it once more: {title}"
        text = (
            f"It has been returned {MOST_RETURNS} times in a row, and now "
            f"{FAULT_WORDS[asked['fault']]}. Approving returns it again, with your note. Rejecting "
            "cancels the task, and keeps its work."
        )
    return heading, {"question": asked["question"], "text": text, "output": asked.get("text", "")}


ApprovalSubject(
    name="change",
    described_as="{asker}'s change",
    announced_as="A change needs your decision",
    terms=_terms,
    is_for_own_person=lambda state, approval: True,
    tells_asker=False,
)
