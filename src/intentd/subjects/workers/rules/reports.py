"""What follows when a worker's turn or its process ends: waiting, going on, or handing over."""

from datetime import datetime, timedelta

from intentd.kernel.rules import Rules
from intentd.kernel.world import Liveness, MutableState, State, World
from intentd.protocol import facts as f
from intentd.protocol import worker_facts as w
from intentd.protocol.workers import Outcome, Wait
from intentd.store.entries import Entry
from intentd.store.tokens import RUNNER_HOLDER
from intentd.subjects.approvals.records import Approval
from intentd.subjects.hooks.records import Hook
from intentd.subjects.tasks.records import Stake, Task
from intentd.subjects.waking.rules.nudges import Plan
from intentd.subjects.workers.records import Job, Runner, Worker
from intentd.subjects.workers.rules import caps, life

rules = Rules()

_MOST_RESUMPTIONS = 2
_FIRST_LIMIT_WAIT = timedelta(seconds=15)
_LONGEST_LIMIT_WAIT = timedelta(hours=1)

# The waits that news in its inbox can end.
AWAITS_NEWS = ("answer", "review", "follow_up")


def awaited(state: State, worker: Worker) -> Wait | None:
    """What the worker has set in motion, and will hear of."""
    name, task = worker.worker_id, state.require(Task, worker.task_id)
    if caps.has_submitted(state, worker):
        return "review"
    approvals = state.find(Approval, status="pending", asker=name)
    requested = state.find(Stake, participant=name, relation="requester", active=True)
    if (
        any(each.asker == name for each in task.questions)
        or any(not each.is_dialog for each in approvals)
        or not all(_has_lost_its_worker(state, each.task_id) for each in requested)
    ):
        return "answer"
    return "follow_up" if state.find(Hook, target=name, live=True) else None


def _has_lost_its_worker(state: State, task_id: str) -> bool:
    task, job = state.require(Task, task_id), state.get(Job, task_id)
    if job is None or not task.audience.workers or task.status != "open":
        return False
    return not (job.is_asking or life.current_worker(state, task_id))


def brings_news(news: Plan) -> bool:
    return bool(news.entries) and isinstance(news.entries[0].facts, f.WindowNudged)


def after_turn(state: State, worker: Worker, news: Plan) -> list[Entry]:
    """`news` is the plan for nudging it about its inbox, with the brakes that windows have."""
    name, job = worker.worker_id, life.job_of(state, worker)
    has_news = brings_news(news)
    if not has_news and (wait := awaited(state, worker) or ("answer" if news.held_by else None)):
        return [*news.entries, life.waiting(state, worker, wait)]
    if has_news or not worker.was_nudged:
        if cap := caps.own_cap_reached(job):
            return caps.over_budget(state, worker, cap)
        working = w.WorkerWorking(worker_id=name, prompt="news" if has_news else "nudge")
        return [*news.entries, life.move(state, worker, working)]
    question = life.move(
        state,
        worker,
        f.QuestionAsked(blocking=True),
        sender=name,
        recipients=(state.require(Task, worker.task_id).requester,),
        quotes=worker.last_words_event_id,
    )
    return [question, life.waiting(state, worker, "answer")]


def while_waiting(state: State, worker: Worker, news: Plan) -> list[Entry]:
    if brings_news(news):
        return [*news.entries, life.queued_again(state, worker, "it has news", "news")]
    if news.held_by or news.retry_at or awaited(state, worker):
        return list(news.entries)
    return [life.queued_again(state, worker, "nothing is left to wait for")]


def after_exit(
    world: World, worker: Worker, exited: w.WorkerExited, digest: str | None
) -> list[Entry]:
    """For a process that was still wanted. `worker` is as that exit has left it."""
    state, cause = world.state, exited.cause
    job, reason = life.job_of(state, worker), exited.reason or "its process ended"
    if cause == "out_of_time":
        return caps.over_budget(state, worker, "seconds")
    if cause == "config_differs":
        asked = life.asking(
            state, job, worker.worker_id, question="config", digest=digest, clients=(worker.client,)
        )
        asked.quotes = worker.last_event_id
        return [asked, life.waiting(state, worker, "approval")]
    if cause == "no_worktree":
        return [_failed(state, worker, "crashed", reason, tells=True)]
    if cause != "cannot_start" and caps.has_submitted(state, worker):
        return [life.waiting(state, worker, "review")]
    if cause == "limited":
        return _after_limit(world, job, worker, exited)
    if cause in ("ordered", "interrupted"):
        return [life.queued_again(state, worker, "its runner was interrupted")]
    if cause != "cannot_start" and worker.crashes <= _MOST_RESUMPTIONS:
        return [life.queued_again(state, worker, "its session is resumed")]
    outcome: Outcome = "stalled" if cause == "stalled" else "crashed"
    # A client that is only limited is worth waiting for.
    others = sorted(
        _others(job, worker),
        key=lambda each: (each in job.limited, job.limited.get(each) or world.now),
    )
    entries = [_failed(state, worker, outcome, reason, tells=not others)]
    return entries + [_successor(state, job, worker, each) for each in others[:1]]


def _failed(state: State, worker: Worker, outcome: Outcome, reason: str, *, tells: bool) -> Entry:
    entry = life.ended(state, worker, outcome, reason, tells=tells)
    entry.quotes = worker.last_event_id if tells else None
    return entry


def _others(job: Job, worker: Worker) -> list[str]:
    return [each for each in job.clients if each != worker.client and each not in job.failed]


def _known_resets(job: Job, worker: Worker) -> dict[str, datetime]:
    return {each: reset for each in _others(job, worker) if (reset := job.limited.get(each))}


def _free_client(job: Job, worker: Worker, now: datetime) -> str | None:
    """One whose limit has no known end is not tried again, until some turn has gone well."""
    resets = _known_resets(job, worker)
    free = (
        each
        for each in _others(job, worker)
        if each not in job.limited or (each in resets and resets[each] <= now)
    )
    return next(free, None)


def _successor(state: State, job: Job, worker: Worker, client: str) -> Entry:
    return life.new_worker(state, job, client, f"it takes over from {worker.worker_id}")


def _handover(state: State, job: Job, worker: Worker, client: str) -> list[Entry]:
    ended = life.ended(state, worker, "limited", f"{worker.client} has hit a usage limit")
    return [ended, _successor(state, job, worker, client)]


def _after_limit(world: World, job: Job, worker: Worker, exited: w.WorkerExited) -> list[Entry]:
    if client := _free_client(job, worker, world.now):
        return _handover(world.state, job, worker, client)
    wait = min(_FIRST_LIMIT_WAIT * 2 ** min(job.limits_in_a_row - 1, 10), _LONGEST_LIMIT_WAIT)
    resets = [exited.resets_at, *(job.limited[each] for each in _others(job, worker))]
    until = min(reset or world.now + wait for reset in resets)
    return [life.waiting(world.state, worker, "limit", until=until)]


@rules.timer(life.LIMIT_TIMER)
def limit_ends(world: World, worker_id: str, liveness: Liveness) -> list[Entry]:
    """Its own session is best. But while its client is sure to be limited, any other may do."""
    worker = world.state.require(Worker, worker_id)
    job = life.job_of(world.state, worker)
    own_reset, client = job.limited.get(worker.client), _free_client(job, worker, world.now)
    if own_reset and own_reset <= world.now:
        client = None
    elif own_reset and client is None:
        client = next((each for each in _others(job, worker) if not job.limited.get(each)), None)
    if client:
        return _handover(world.state, job, worker, client)
    return [life.queued_again(world.state, worker, "its limit may be over")]


# --- Runners ---


def presence_name(runner_id: str) -> str:
    return RUNNER_HOLDER + runner_id


@rules.evolve(w.RunnerStarted)
def _on_runner(state: MutableState, entry: Entry, facts: w.RunnerStarted) -> None:
    """It forgets the limits that it knew of, since the user may have changed plans or logins."""
    about = {name: getattr(facts, name) for name in ("runner_id", "person", "instance", "places")}
    state.put(Runner(event_id=entry.event_id, **about))


@rules.timer(life.RUNNER_TIMER)
def check_runner(world: World, runner_id: str, liveness: Liveness) -> list[Entry] | datetime:
    """A runner ends its workers within seconds of losing the broker, so they are gone by now."""
    state, awake_since = world.state, liveness.awake_since()
    seen = max(liveness.last_present_at(presence_name(runner_id)) or awake_since, awake_since)
    if world.now < seen + life.RUNNER_GRACE:
        return seen + life.RUNNER_GRACE
    person = state.require(Runner, runner_id).person
    entries = [Entry(facts=w.RunnerLost(runner_id=runner_id), recipients=(person,), private=True)]
    for worker in life.processes_on(state, runner_id):
        exited = w.WorkerExited(worker_id=worker.worker_id, cause="interrupted")
        entries.append(life.move(state, worker, exited))
        if worker.process == "ending":
            continue
        if caps.has_submitted(state, worker) and not _lacks_snapshot(state, worker):
            entries.append(life.waiting(state, worker, "review"))
        else:
            entries.append(life.queued_again(state, worker, "its runner has gone"))
    return entries


def _lacks_snapshot(state: State, worker: Worker) -> bool:
    """It submitted in a turn that never ended, so what was last saved is not what it meant."""
    submissions = state.require(Task, worker.task_id).submissions
    saved_at = worker.last_words_event_id or 0
    return any(each.is_on_its_way and each.event_id > saved_at for each in submissions)
