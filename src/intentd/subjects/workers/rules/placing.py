"""Which queued worker gets a runner's free place."""

from collections.abc import Collection, Sequence
from datetime import datetime

from intentd.kernel.world import State, World, union
from intentd.protocol import facts as f
from intentd.protocol import worker_facts as w
from intentd.protocol.names import ANY_CLIENT, OWNER
from intentd.protocol.workers import Blocker
from intentd.store.entries import Entry
from intentd.subjects.tasks.records import Task
from intentd.subjects.workers.records import Job, Runner, Worker
from intentd.subjects.workers.rules import caps, life, stopping

_PRIORITIES = ("high", "normal", "low")
_NO_CLIENT = (
    "no agent client is on the runner's PATH. Install Claude Code, Codex, OpenCode or Gemini CLI, "
    "and reassign the task from your own shell"
)


def blocker(world: World, worker: Worker) -> Blocker | None:
    """Why no runner may have a queued worker."""
    job = life.job_of(world.state, worker)
    if job.is_asking:
        return "approval"
    if world.state.require(Task, worker.task_id).unmet:
        return "dependencies"
    if stopping.is_held(world.state, worker):
        return "pause"
    return "budget" if not worker.process and caps.must_wait_for_tokens(world, job) else None


def bound_runner(state: State, job: Job) -> str | None:
    """The runner that has the job's worktree, or the work that the job builds on."""
    related = [*state.require(Task, job.task_id).depends_on, *filter(None, [job.parent])]
    others = (state.get(Job, each) for each in reversed(related))
    inherited = (each.runner_id for each in others if each and each.person == job.person)
    return job.runner_id or next(filter(None, inherited), None)


def ready_for(world: World, runner: Runner) -> list[Worker]:
    """Those that it could start, in order: work that has begun comes first."""
    state = world.state
    found = [
        each
        for each in life.live_workers(state)
        if each.state == "queued"
        and each.person == runner.person
        and bound_runner(state, life.job_of(state, each)) in (None, runner.runner_id)
        and blocker(world, each) is None
    ]

    def rank(worker: Worker) -> tuple[bool, int, bool, int]:
        task, job = state.require(Task, worker.task_id), life.job_of(state, worker)
        priority = _PRIORITIES.index(task.priority)
        return worker.process != "parked", priority, job.runner_id is None, task.event_id

    return sorted(found, key=rank)


def limited_until(runner: Runner, clients: Sequence[str], now: datetime) -> datetime | None:
    """When the first of these clients is free again on that runner, if none is now."""
    resets = [runner.limits.get(each, now) for each in clients]
    return min(resets) if resets and min(resets) > now else None


def choices(job: Job, worker: Worker, clients: Sequence[str]) -> tuple[str, ...]:
    """The clients that a worker could be. Once it has a session, it has no choice."""
    if worker.run or worker.session:
        return (worker.client,)
    unspent = [each for each in clients if each not in job.failed and each not in job.limited]
    return union([worker.client] if worker.client != ANY_CLIENT else [], unspent)


def _busy_tasks(state: State) -> set[str]:
    """A worktree takes one process at a time."""
    return {each.task_id for each in life.live_workers(state) if each.process}


def next_start(
    world: World, runner: Runner, installed: Sequence[str], claims: Collection[str]
) -> list[Entry]:
    """The events that use one place, if one is free and a worker is ready for it."""
    state = world.state
    running = life.processes_on(state, runner.runner_id)
    if sum(each.holds_place for each in running) >= runner.places:
        return []
    busy_tasks = _busy_tasks(state)
    for worker in ready_for(world, runner):
        if worker.process == "parked":
            return [life.move(state, worker, w.WorkerWorking(worker_id=worker.worker_id))]
        job = life.job_of(state, worker)
        is_ours = job.runner_id == runner.runner_id or job.task_id in claims
        has_room = job.task_id not in busy_tasks and len(running) < 2 * runner.places
        if is_ours and has_room and (entries := _start(world, runner, job, worker, installed)):
            return entries
    return []


def _start(
    world: World, runner: Runner, job: Job, worker: Worker, installed: Sequence[str]
) -> list[Entry]:
    state, name = world.state, worker.worker_id
    if cap := caps.own_cap_reached(job):
        return caps.over_budget(state, worker, cap)
    clients = union(*(installed if each == ANY_CLIENT else [each] for each in job.clients))
    possible = choices(job, worker, clients)
    if not possible:
        return [life.ended(state, worker, "crashed", _NO_CLIENT, tells=True)]
    free = (each for each in possible if not limited_until(runner, [each], world.now))
    if (client := next(free, None)) is None:
        return []
    is_new = worker.run == 0
    if is_new and (client != worker.client or name in state.roster()):
        name = life.free_name(state, job.person, client)
    starting = w.WorkerStarting(
        worker_id=name,
        client=client,
        clients=clients,
        runner_id=runner.runner_id,
        queued_as=None if name == worker.worker_id else worker.worker_id,
    )
    registered = f.ParticipantRegistered(
        participant_id=name,
        participant_kind="agent",
        roles=(),
        capabilities=(),
        person=None if job.person == OWNER else job.person,
        worker_of=client,
    )
    joining = [Entry(facts=registered, project=job.project)] if is_new else []
    return [*joining, life.move(state, worker, starting)]
