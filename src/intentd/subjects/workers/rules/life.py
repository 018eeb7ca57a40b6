"""A worker's state machine: the event for each move, and how it changes the worker and its job.

    queued -> starting -> working -> waiting -> queued ...

Any of them can lead to `ended`. A process is counted apart from the state, from `worker_starting`
to `worker_exited`, so its place is not given out again while it may still be running.
"""

from collections.abc import Sequence
from datetime import timedelta
from itertools import count
from typing import Any

from msgspec.structs import replace

from intentd.kernel.records import Counter, Timer
from intentd.kernel.rules import Rules
from intentd.kernel.world import MutableState, State, next_id, set_timer, union, without
from intentd.protocol import facts as f
from intentd.protocol import worker_facts as w
from intentd.protocol.names import OWNER, agent_name
from intentd.protocol.taint import Taint
from intentd.protocol.workers import Outcome, Prompt, Wait
from intentd.store.entries import Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import APPROVAL_ENDS, cancel
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules import machine as tasks
from intentd.subjects.workers.records import Asking, Job, Runner, Worker

rules = Rules()

LIMIT_TIMER = "worker_limit"
RUNNER_TIMER = "runner"
RUNNER_GRACE = timedelta(minutes=1)

_FAILURES = ("crashed", "stalled")
_LONGEST_STEM = 24


def live_workers(state: State) -> Sequence[Worker]:
    return state.find(Worker, live=True)


def job_of(state: State, worker: Worker) -> Job:
    return state.require(Job, worker.task_id)


def current_worker(state: State, task_id: str | None) -> Worker | None:
    """The task's worker, unless it has ended."""
    job = state.get(Job, task_id) if task_id else None
    worker = state.require(Worker, job.worker_id) if job and job.worker_id else None
    return worker if worker and worker.state != "ended" else None


def about(state: State, task_id: str, facts: f.Facts, **fields: Any) -> Entry:
    return tasks.about(state.require(Task, task_id), facts, **fields)


def move(state: State, worker: Worker, facts: f.Facts, **fields: Any) -> Entry:
    return about(state, worker.task_id, facts, **fields)


# --- Queued ---


def free_name(state: State, person: str, client: str) -> str:
    stem = f"{client.removesuffix('-code')[:_LONGEST_STEM]}-w"
    stem = stem if person == OWNER else agent_name(person, stem)
    used = state.get(Counter, stem)
    names = (f"{stem}{number}" for number in count(used.last + 1 if used else 1))
    return next(name for name in names if name not in state.roster())


def new_worker(
    state: State, job: Job, client: str, reason: str | None = None, session: str | None = None
) -> Entry:
    facts = w.WorkerQueued(
        worker_id=free_name(state, job.person, client),
        client=client,
        prompt="go_on" if session else "take_over" if job.folder or job.taken_from else "begin",
        reason=reason,
        session=session,
    )
    return about(state, job.task_id, facts)


def queued_again(state: State, worker: Worker, reason: str, prompt: Prompt = "go_on") -> Entry:
    prompt = prompt if worker.turn else worker.prompt
    facts = w.WorkerQueued(
        worker_id=worker.worker_id, client=worker.client, prompt=prompt, reason=reason
    )
    return move(state, worker, facts)


@rules.evolve(w.WorkerQueued)
def _on_queued(state: MutableState, entry: Entry, facts: w.WorkerQueued) -> None:
    job = state.require(Job, entry.task_id)
    if worker := state.get(Worker, facts.worker_id):
        # One that was at a prompt keeps its process, and only needs a place to be given the answer.
        process = _unwanted(worker) if worker.process != "parked" else "parked"
        _change(state, entry, worker, state="queued", prompt=facts.prompt, process=process)
        return
    _use_name(state, facts.worker_id)
    state.put(replace(job, worker_id=facts.worker_id))
    state.put(
        Worker(
            worker_id=facts.worker_id,
            event_id=entry.event_id,
            last_event_id=entry.event_id,
            updated_at=entry.at,
            task_id=job.task_id,
            person=job.person,
            client=facts.client,
            prompt=facts.prompt,
            session=facts.session,
        )
    )


def _use_name(state: MutableState, name: str) -> None:
    stem = name.rstrip("0123456789")
    used = state.get(Counter, stem)
    state.put(Counter(stem, max(int(name.removeprefix(stem)), used.last if used else 0)))


# --- Starting and working ---


@rules.evolve(w.WorkerStarting)
def _on_starting(state: MutableState, entry: Entry, facts: w.WorkerStarting) -> None:
    worker = state.require(Worker, facts.queued_as or facts.worker_id)
    if facts.queued_as:
        state.drop(Worker, facts.queued_as)
        _use_name(state, facts.worker_id)
    placed = {"worker_id": facts.worker_id, "runner_id": facts.runner_id}
    state.put(replace(job_of(state, worker), clients=facts.clients, **placed))
    worker = replace(worker, client=facts.client, run=worker.run + 1, **placed)
    _change(state, entry, worker, state="starting", process="working")
    if state.get(Timer, (RUNNER_TIMER, facts.runner_id)) is None:
        set_timer(state, RUNNER_TIMER, facts.runner_id, entry.at + RUNNER_GRACE)


@rules.evolve(w.WorktreeMade)
def _on_worktree(state: MutableState, entry: Entry, facts: w.WorktreeMade) -> None:
    job = state.require(Job, entry.task_id)
    made = {"folder": facts.folder, "base": facts.base, "target": facts.target}
    state.put(replace(job, catch_up=None, **made))


@rules.evolve(w.WorkerWorking)
def _on_working(state: MutableState, entry: Entry, facts: w.WorkerWorking) -> None:
    worker = state.require(Worker, facts.worker_id)
    if facts.prompt:
        worker = replace(
            worker,
            prompt=facts.prompt,
            turn=worker.turn + 1,
            session=facts.session or worker.session,
            was_nudged=facts.prompt == "nudge" or (worker.was_nudged and facts.prompt != "news"),
            reason=None,
            said_event_id=None,
        )
    _change(state, entry, worker, state="working", process="working")


@rules.evolve(w.TurnEnded)
def _on_turn_ended(state: MutableState, entry: Entry, facts: w.TurnEnded) -> None:
    worker = state.require(Worker, facts.worker_id)
    job = job_of(state, worker)
    limited = {client: reset for client, reset in job.limited.items() if reset}
    state.put(replace(job, seconds=job.seconds + facts.seconds, limited=limited, limits_in_a_row=0))
    _change(
        state, entry, worker, crashes=0, turns_ended=worker.turn, last_words_event_id=entry.event_id
    )


@rules.evolve(w.WorkSaved)
def _on_saved(state: MutableState, entry: Entry, facts: w.WorkSaved) -> None:
    job = state.require(Job, entry.task_id)
    job = replace(
        job, is_whole=facts.is_whole, has_failed=facts.has_failed, saved_event_id=entry.event_id
    )
    if facts.commit:
        job = replace(job, snapshot=facts.commit, changed_files=facts.changed_files)
    state.put(job)


# --- Waiting ---


def waiting(state: State, worker: Worker, on: Wait, **details: Any) -> Entry:
    return move(state, worker, w.WorkerWaiting(worker_id=worker.worker_id, on=on, **details))


@rules.evolve(w.WorkerWaiting)
def _on_waiting(state: MutableState, entry: Entry, facts: w.WorkerWaiting) -> None:
    worker = state.require(Worker, facts.worker_id)
    _change(
        state,
        entry,
        worker,
        state="waiting",
        waits_on=facts.on,
        until=facts.until,
        prompt_id=facts.prompt_id,
        process="parked" if facts.on == "prompt" else _unwanted(worker),
    )
    if facts.until:
        set_timer(state, LIMIT_TIMER, worker.worker_id, facts.until)


def asking(state: State, job: Job, asker: str, **question: Any) -> Entry:
    """Put a question on a job to the person whose money and machine it uses."""
    question.setdefault("clients", job.clients)
    terms = f.ApprovalTerms("worker", (job.person,), asker=asker)
    facts = w.WorkerApprovalRequested(opens=terms, tokens=job.token_step, **question)
    approval_id = next_id(state, "a")
    return about(state, job.task_id, facts, recipients=(job.person,), approval_id=approval_id)


@rules.evolve(w.WorkerApprovalRequested)
def _on_asked(state: MutableState, entry: Entry, facts: w.WorkerApprovalRequested) -> None:
    assert entry.approval_id
    asked = Asking(
        approval_id=entry.approval_id,
        question=facts.question,
        cap=facts.cap,
        digest=facts.digest,
        grantable=facts.grantable,
    )
    state.put(replace(state.require(Job, entry.task_id), asking=asked))


def void_question(state: State, job: Job, reason: str) -> list[Entry]:
    if job.asking is None or not job.asking.is_pending:
        return []
    return [cancel(state.require(Approval, job.asking.approval_id), reason)]


def asked_job(state: State, entry: Entry) -> tuple[Job, Asking] | None:
    """The job whose question this event has settled."""
    job = state.get(Job, entry.task_id) if entry.task_id else None
    if job is None or job.asking is None or job.asking.approval_id != entry.approval_id:
        return None
    return job, job.asking


def is_approved(facts: f.Facts) -> bool:
    return isinstance(facts, f.ApprovalAnswered) and facts.decision == "approved"


@rules.evolve(*APPROVAL_ENDS, having="task_id")
def _on_settled(state: MutableState, entry: Entry, facts: f.Facts) -> None:
    if found := asked_job(state, entry):
        job, asked = found
        agreed = (*job.agreed, asked.digest) if asked.digest and is_approved(facts) else job.agreed
        job = replace(job, asking=replace(asked, is_pending=False), agreed=agreed)
        is_by_hand = isinstance(facts, f.ApprovalAnswered) and not facts.rules
        is_start = asked.question == "start" and is_approved(facts) and is_by_hand
        state.put(replace(job, is_approved=job.is_approved or is_start))


# --- Exiting and ending ---


@rules.evolve(w.WorkerExited)
def _on_exited(state: MutableState, entry: Entry, facts: w.WorkerExited) -> None:
    worker = state.require(Worker, facts.worker_id)
    job = job_of(state, worker)
    job = replace(job, seconds=job.seconds + facts.seconds)
    if facts.cause == "limited":
        limited = job.limited | {worker.client: facts.resets_at}
        job = replace(job, limited=limited, limits_in_a_row=job.limits_in_a_row + 1)
    state.put(job)
    if facts.resets_at:
        runner = state.require(Runner, worker.runner_id)
        state.put(replace(runner, limits=runner.limits | {worker.client: facts.resets_at}))
    if facts.reason:
        worker = replace(worker, reason=facts.reason, said_event_id=entry.event_id)
    _change(state, entry, worker, process=None, crashes=worker.crashes + (facts.cause in _FAILURES))
    assert worker.runner_id
    if not processes_on(state, worker.runner_id):
        set_timer(state, RUNNER_TIMER, worker.runner_id, None)


def processes_on(state: State, runner_id: str) -> list[Worker]:
    return [each for each in live_workers(state) if each.process and each.runner_id == runner_id]


def ended(
    state: State, worker: Worker, outcome: Outcome, reason: str, *, tells: bool = False
) -> Entry:
    """With `tells`, the requester and the person hear of it."""
    job = job_of(state, worker)
    told = union([state.require(Task, job.task_id).requester, job.person]) if tells else ()
    facts = w.WorkerEnded(worker_id=worker.worker_id, outcome=outcome, reason=reason)
    return move(state, worker, facts, recipients=without(told, worker.worker_id))


@rules.evolve(w.WorkerEnded)
def _on_ended(state: MutableState, entry: Entry, facts: w.WorkerEnded) -> None:
    worker = state.require(Worker, facts.worker_id)
    if facts.outcome in _FAILURES:
        job = job_of(state, worker)
        state.put(replace(job, failed=union(job.failed, [worker.client])))
    elif facts.outcome != "limited":
        worker = replace(worker, said_event_id=None)
    ending = {"outcome": facts.outcome, "reason": facts.reason, "process": _unwanted(worker)}
    _change(state, entry, worker, state="ended", **ending)


@rules.evolve(f.TaskCompleted)
def _on_completed(state: MutableState, entry: Entry, _: f.TaskCompleted) -> None:
    if (job := state.get(Job, entry.task_id)) and job.runner_id:
        state.put(replace(job, needs_tidying=True))


@rules.evolve(w.WorktreeTidied)
def _on_tidied(state: MutableState, entry: Entry, facts: w.WorktreeTidied) -> None:
    job = state.require(Job, entry.task_id)
    folder = job.folder if facts.kept else None
    state.put(replace(job, needs_tidying=False, folder=folder, branch=facts.branch or job.branch))


def _unwanted(worker: Worker) -> str | None:
    return "ending" if worker.process else None


def _change(store: MutableState, entry: Entry, worker: Worker, /, **changes: Any) -> None:
    if "state" in changes:
        changes = {"waits_on": None, "until": None, "prompt_id": None} | changes
        if worker.waits_on == "limit":
            set_timer(store, LIMIT_TIMER, worker.worker_id, None)
    store.put(replace(worker, last_event_id=entry.event_id, updated_at=entry.at, **changes))


def taint_of_work(state: State, task_id: str) -> Taint | None:
    """Whatever is in a task's worktree, even a file's name, may carry what any writer has read."""
    workers = [each.worker_id for each in state.find(Worker, task_id=task_id) if each.run]
    job = state.get(Job, task_id)
    writers = (
        state.roster()[name] for name in filter(None, [*workers, job.taken_from if job else None])
    )
    return next((each.taint for each in writers if each.taint), None)
