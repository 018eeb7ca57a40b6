"""Landing, in two steps: a runner gets leave for one commit, and then says what became of it.

So after a crash or a cancellation between the two, the log can still be made to agree with the
repository.
"""

from msgspec.structs import replace

from intentd.kernel.rules import Rules
from intentd.kernel.world import MutableState, State, World
from intentd.protocol import change_facts as c
from intentd.protocol import facts as f
from intentd.store.entries import Entry
from intentd.subjects.changes.records import Attempt, Change
from intentd.subjects.changes.rules import road
from intentd.subjects.tasks.records import Task
from intentd.subjects.workers.records import Job

rules = Rules()


def passed_tree(state: State, change: Change) -> str | None:
    """The one tree to which a branch may move: the last to pass the checks that are now set."""
    is_current = change.checked_with == road.setup_for(state, change).checks_event_id
    return change.passed_tree if is_current else None


def landed(state: State, change: Change, commit: str, branch: str | None) -> Entry:
    task = state.require(Task, change.task_id)
    told = (name for name in task.parties_other_than() if not state.roster()[name].worker_of)
    facts = c.ChangeLanded(commit=commit, target=change.target, branch=branch)
    requester = state.roster()[task.requester]
    waits = (task.requester,) if requester.worker_of and not requester.retired else ()
    return road.about(state, change, facts, recipients=(*told, *waits))


@rules.evolve(c.LandingBegan)
def _on_began(state: MutableState, entry: Entry, facts: c.LandingBegan) -> None:
    change = state.require(Change, entry.task_id)
    assert change.commit
    attempt = Attempt(commit=facts.commit, submission=change.event_id, source=change.commit)
    road.update(state, entry, attempt=attempt)


@rules.evolve(c.LandingDropped)
def _on_dropped(state: MutableState, entry: Entry, _: c.LandingDropped) -> None:
    change = state.require(Change, entry.task_id)
    road.update(state, entry, attempt=None)
    if change.inspection is None:  # a newer submission, which was with that runner only for this
        job = road.job_behind(state, change)
        road.update(state, entry, runner_id=job.runner_id if job else None, target=None)


@rules.evolve(c.ChangeLanded)
def _on_landed(state: MutableState, entry: Entry, facts: c.ChangeLanded) -> None:
    change = state.require(Change, entry.task_id)
    if attempt := change.attempt:
        change = replace(change, event_id=attempt.submission, commit=attempt.source)
    done = {"landed": facts.commit, "branch": facts.branch, "attempt": None, "held": None}
    state.put(replace(change, stage="landed", **done))
    if job := state.get(Job, change.task_id):
        state.put(replace(job, accepted=change.commit, branch=facts.branch))


@rules.react(c.ChangeLanded)
def complete(world: World, entry: Entry) -> list[Entry]:
    change = world.state.require(Change, entry.task_id)
    if world.state.require(Task, change.task_id).is_final:  # it was cancelled a moment too late
        return []
    return [road.about(world.state, change, f.TaskCompleted(submission=change.event_id))]
