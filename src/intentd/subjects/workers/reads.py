"""Finding workers, and presenting them as views."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from intentd.kernel.broker import Broker
from intentd.kernel.presenting import content
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.world import World
from intentd.protocol import views
from intentd.protocol.problems import not_found
from intentd.protocol.workers import Blocker, WorkerQuery, snapshot_ref
from intentd.store.select import Select
from intentd.store.views import VIEWS
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import sees_task
from intentd.subjects.workers.records import Job, Runner, Worker
from intentd.subjects.workers.rules import life, placing


def sees_worker(state: StoredState, reader: Participant, worker: Worker) -> bool:
    return sees_task(reader, state.require(Task, worker.task_id))


def named(state: StoredState, reader: Participant, identifier: str) -> Worker:
    """A task's id stands for its latest worker."""
    job = state.get(Job, identifier)
    worker = state.get(Worker, job.worker_id if job else identifier)
    if worker is None or not sees_worker(state, reader, worker):
        raise not_found("worker", identifier)
    return worker


def visible(state: StoredState, reader: Participant, query: WorkerQuery) -> Iterator[Worker]:
    select = Select("SELECT record FROM workers").equal("task_id", query.task_id)
    if query.state not in (None, "ended"):
        select.where("live = 1 AND state != 'ended'")
    select.equal("state", None if query.state == "active" else query.state)
    found = map(VIEWS[Worker].from_row, select.page(state.db, "event_id", query))
    return (each for each in found if sees_worker(state, reader, each))


def present(world: World, state: StoredState, worker: Worker) -> views.Worker:
    job = life.job_of(state, worker)
    waits_for, until = _awaited(world, job, worker)
    said = content(state, worker.said_event_id).get("text") if worker.said_event_id else None
    saved = content(state, job.saved_event_id) if job.saved_event_id else {}
    is_asked_about = job.asking and job.is_asking and job.worker_id == worker.worker_id
    return views.Worker(
        worker_id=worker.worker_id,
        task_id=worker.task_id,
        client=worker.client,
        state=worker.state,
        outcome=worker.outcome,
        waits_for=waits_for,
        until=until,
        approval_id=job.asking.approval_id if job.asking and is_asked_about else worker.prompt_id,
        reason=worker.reason,
        said=None if worker.waits_on == "approval" else said,  # the approval shows it whole
        project=job.project,
        runner_id=worker.runner_id,
        folder=job.folder,
        target=job.target,
        base=job.base,
        snapshot=snapshot_ref(job.key) if job.snapshot else None,
        branch=job.branch,
        files=tuple(saved.get("files", ())),
        changed_files=job.changed_files,
        usage=worker.spent,
        log=f"{job.key}/{worker.worker_id}.log" if worker.run else None,
        updated_at=worker.updated_at,
        event_id=worker.event_id,
    )


def _awaited(world: World, job: Job, worker: Worker) -> tuple[Blocker | None, datetime | None]:
    if worker.state != "queued":
        return worker.waits_on, worker.until
    if blocker := placing.blocker(world, worker):
        return blocker, None
    bound = placing.bound_runner(world.state, job)
    for runner in world.state.find(Runner, person=job.person):
        if bound in (None, runner.runner_id):
            possible = placing.choices(job, worker, job.clients)
            if until := placing.limited_until(runner, possible, world.now):
                return "limit", until
            running = life.processes_on(world.state, runner.runner_id)
            is_full = sum(each.holds_place for each in running) >= runner.places
            is_next_here = any(each.task_id == job.task_id for each in running)
            if is_full or is_next_here or len(running) >= 2 * runner.places:
                return "place", None
    return "runner", None


def _with_worker(broker: Broker, state: StoredState, task: Task, shown: views.Task) -> views.Task:
    job = state.get(Job, task.task_id) if task.audience.workers else None
    if job is None:
        return shown
    worker = state.require(Worker, job.worker_id)
    return replace(shown, worker=present(broker.world(state), state, worker))


task_reads.ADDITIONS.append(_with_worker)
