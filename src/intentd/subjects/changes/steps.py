"""What runners are told about changes."""

from collections.abc import Iterator

from msgspec.structs import replace

from intentd.kernel.presenting import content
from intentd.kernel.state import StoredState
from intentd.protocol.changes import Step
from intentd.protocol.workers import Assignment, Orders
from intentd.subjects.changes.records import Change
from intentd.subjects.changes.rules import landing, road
from intentd.subjects.changes.rules.projects import setup_of
from intentd.subjects.tasks.records import Task
from intentd.subjects.waking.rules.nudges import is_paused
from intentd.subjects.workers import orders
from intentd.subjects.workers.records import Job, Runner


def step_for(state: StoredState, change: Change) -> Step | None:
    is_due = change.commit and not (change.question or is_paused(state, change.person))
    attempt, action = change.attempt, None
    if is_due and change.stage == "landing":
        action = "land"
    elif is_due and change.stage == "checking":
        action = "check"
    if attempt and (action != "land" or attempt.submission != change.event_id):
        action = "settle"
    if action is None:
        return None
    task, job = state.require(Task, change.task_id), road.job_behind(state, change)
    setup = road.setup_for(state, change)
    target = job.target if job else setup.settings.target or state.roster()[task.requester].branch
    return Step(
        task_id=change.task_id,
        key=change.key,
        ticket=max(change.ticket, setup.event_id),
        action=action,  # type: ignore[arg-type]
        project=change.project,
        title=content(state, task.event_id)["title"],
        commit=attempt.source if attempt else str(change.commit),
        base=change.base,
        target=change.target or target,
        here=bool(job and job.here),
        builds_on=_builds_on(state, task, change.target or target),
        settings=setup.settings,
        networked=setup.networked,
        earlier_candidate=change.earlier_candidate,
        passed_tree=landing.passed_tree(state, change),
        attempt=attempt.commit if attempt else None,
    )


def _builds_on(state: StoredState, task: Task, target: str | None) -> tuple[str, ...]:
    """Its predecessors' commits that were left elsewhere than on its target."""
    found, seen, waiting = [], set(), list(task.depends_on)
    for task_id in waiting:  # which grows meanwhile
        if task_id not in seen:
            seen.add(task_id)
            change = state.get(Change, task_id)
            if change is None or change.landed is None:
                waiting += state.require(Task, task_id).depends_on
            elif change.branch or change.target != target:
                found.append(change.landed)
    return tuple(found)


def _to_orders(state: StoredState, runner: Runner, given: Orders) -> Orders:
    """Each target has one landing at a time. One that is held lets the next go past."""
    steps, busy = [], set()
    for change in sorted(state.find(Change, live=True), key=lambda each: each.ticket):
        is_ours = change.person == runner.person and change.runner_id in (None, runner.runner_id)
        if not is_ours or (step := step_for(state, change)) is None:
            continue
        queue = (change.project, step.target)
        if step.action == "land" and not change.held:
            if queue in busy and not change.attempt:
                continue
            busy.add(queue)
        steps.append(step)
    return replace(given, steps=steps)


def _under_way(state: StoredState) -> Iterator[tuple[str, bool]]:
    for change in state.find(Change, live=True):
        yield change.person, step_for(state, change) is not None


def _to_assignment(state: StoredState, job: Job, given: Assignment) -> Assignment:
    settings = setup_of(state, job.person, job.project).settings
    target = given.target or settings.target
    likely_target = target or (given.checkout.branch if given.checkout else None)
    builds_on = _builds_on(state, state.require(Task, job.task_id), likely_target)
    return replace(given, settings=settings, target=target, builds_on=builds_on)


orders.ADDITIONS.append(orders.Addition(_under_way, _to_orders, _to_assignment))
