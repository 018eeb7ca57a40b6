"""What workers spend, and stopping them at a cap."""

from msgspec.structs import replace

from intentd.kernel.rules import Decider, Rules
from intentd.kernel.world import MutableState, Proposal, State, World
from intentd.protocol import facts as f
from intentd.protocol.intents import ReportUsage
from intentd.protocol.worker_facts import Cap
from intentd.store.entries import Entry
from intentd.subjects.hooks.rules import budget
from intentd.subjects.tasks.records import Task
from intentd.subjects.usage.rules import spending_in
from intentd.subjects.workers.records import Job, Worker
from intentd.subjects.workers.rules import life

rules = Rules()


@rules.extend(ReportUsage)
def _of_worker(report: Decider, world: World, proposal: Proposal[ReportUsage]) -> list[Entry]:
    [entry] = report(world, proposal)
    if proposal.sender.worker_of:
        task_id = world.state.require(Worker, proposal.sender.name).task_id
        entry.facts = replace(entry.facts, for_task=task_id, workers_day=budget.today(world))
    return [entry]


@rules.evolve(f.UsageReported)
def _on_usage(state: MutableState, entry: Entry, facts: f.UsageReported) -> None:
    if facts.workers_day is None:
        return
    worker, spent = state.require(Worker, entry.sender), spending_in(facts)
    state.put(replace(worker, spent=worker.spent + spent))
    for job in with_parents(state, life.job_of(state, worker)):
        state.put(replace(job, tokens=job.tokens + spent.tokens))
    budget.adjust(
        state, budget.workers_account(worker.person), facts.workers_day, spent=spent.tokens
    )


def with_parents(state: State, job: Job) -> list[Job]:
    """Those that its tokens count against. The review of a helper's change has two above it."""
    return [job, *with_parents(state, state.require(Job, job.parent))] if job.parent else [job]


def own_cap_reached(job: Job) -> Cap | None:
    if job.tokens >= job.token_cap:
        return "tokens"
    return "seconds" if job.seconds >= job.seconds_cap else None


def _tokens_left_today(world: World, job: Job, *, less_reserved: bool) -> int:
    used = budget.day_of(world.state, budget.workers_account(job.person), budget.today(world))
    return world.settings.workers.daily_tokens - used.spent - used.reserved * less_reserved


def _minds_daily_cap(state: State, job: Job) -> bool:
    return not any(each.ignores_daily_cap for each in with_parents(state, job))


def must_wait_for_tokens(world: World, job: Job) -> bool:
    """What hooks have reserved for today is kept from other tasks."""
    if any(each.tokens >= each.token_cap for each in with_parents(world.state, job)[1:]):
        return True
    left = _tokens_left_today(world, job, less_reserved=not job.is_scheduled)
    return left <= 0 and _minds_daily_cap(world.state, job)


@rules.react(f.UsageReported)
def stop_at_cap(world: World, entry: Entry) -> list[Entry]:
    state = world.state
    reporter = state.get(Worker, entry.sender) if state.roster()[entry.sender].worker_of else None
    if reporter is None:
        return []
    job, *parent = with_parents(state, life.job_of(state, reporter))
    for each in parent:
        if each.tokens >= each.token_cap:  # its one approval lets both go on
            holder = life.current_worker(state, each.task_id)
            entries = over_budget(state, holder, "tokens") if holder else []
            if reporter.process == "working" and has_submitted(state, reporter):
                entries.append(life.waiting(state, reporter, "review"))
            elif reporter.process == "working":
                entries.append(life.queued_again(state, reporter, f"{each.task_id} is at its cap"))
            return entries
    cap = own_cap_reached(job)
    is_day_spent = _tokens_left_today(world, job, less_reserved=False) <= 0
    if cap is None and is_day_spent and _minds_daily_cap(state, job):
        cap = "daily_tokens"
    return over_budget(state, reporter, cap) if cap and reporter.process == "working" else []


def over_budget(state: State, worker: Worker, cap: Cap) -> list[Entry]:
    """A worker that has submitted is only stopped, since it may never need more."""
    if has_submitted(state, worker):
        return [life.waiting(state, worker, "review")]
    job = life.job_of(state, worker)
    reason = {
        "tokens": f"the task has used {job.tokens:,} tokens, and its cap is {job.token_cap:,}",
        "seconds": f"the task has had its {job.seconds_cap:,.0f} seconds",
        "daily_tokens": "today's workers have used all of `workers.daily_tokens`",
    }[cap]
    asked = life.asking(
        state, job, job.requester, question="go_on", cap=cap, clients=(worker.client,)
    )
    voided = life.void_question(state, job, "its worker has reached a cap")
    return [*voided, life.ended(state, worker, "over_budget", reason), asked]


def has_submitted(state: State, worker: Worker) -> bool:
    submissions = state.require(Task, worker.task_id).submissions
    return any(each.status == "pending" for each in submissions)


@rules.evolve(f.ApprovalAnswered, having="task_id")
def _on_go_on(state: MutableState, entry: Entry, facts: f.ApprovalAnswered) -> None:
    if not (life.is_approved(facts) and (found := life.asked_job(state, entry))):
        return
    job, asked = found
    if asked.cap == "daily_tokens":
        job = replace(job, ignores_daily_cap=True)
    if asked.cap and job.tokens >= job.token_cap:
        job = replace(job, token_cap=job.tokens + job.token_step)
    if asked.cap == "seconds" or (asked.cap and job.seconds >= job.seconds_cap):
        job = replace(job, seconds_cap=max(job.seconds, job.seconds_cap) + job.seconds_step)
    state.put(job)
