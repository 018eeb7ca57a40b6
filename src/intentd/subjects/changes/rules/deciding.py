"""Who decides on a change that has passed, and when nobody needs to."""

from typing import Any

from intentd.kernel.rules import Decider, Rules
from intentd.kernel.world import MutableState, Proposal, State, World, without
from intentd.protocol import change_facts as c
from intentd.protocol import facts as f
from intentd.protocol.changes import Flag
from intentd.protocol.intents import RespondApproval
from intentd.protocol.names import APPROVER, OWNER
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.changes.records import Change
from intentd.subjects.changes.rules import road
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules import machine as tasks

rules = Rules()


def flags_of(state: State, change: Change) -> tuple[Flag, ...]:
    also: dict[Flag, object] = {"incomplete": change.unsaved, "taint": road.taint_of(state, change)}
    return (*change.flags, *(each for each in also if also[each] and each not in change.flags))


def branch_for(state: State, change: Change) -> str | None:
    """The branch of its own on which it is left, if it is not to land on the target."""
    job = road.job_behind(state, change)
    is_apart = road.setup_for(state, change).settings.land == "branch" or (job and job.here)
    return f"intentd/{change.task_id}" if is_apart else None


def after_review(world: World, change: Change) -> list[Entry]:
    """A requester who is an agent reviews too, before any person does."""
    state = world.state
    requester = state.roster()[state.require(Task, change.task_id).requester]
    reviews_too = (
        requester.kind == "agent"
        and not requester.retired
        and requester.name != road.author_of(state, change).name
        and approvals.may_decide(world, requester, "result")
    )
    if reviews_too:
        return [_shown(state, change, (requester.name,), is_final=False)]
    return _to_person(world, change)


def _to_person(world: World, change: Change) -> list[Entry]:
    state = world.state
    task, author = state.require(Task, change.task_id), road.author_of(state, change)
    needs_human = tasks.needs_human(world, task, author)
    if not needs_human and _may_land_by_itself(state, task, change):
        cleared = c.ChangeCleared(why="as the project is set to `auto`", is_automatic=True)
        return [road.about(state, change, cleared)]
    requester = state.roster()[task.requester]
    person = state.roster()[requester.person or OWNER] if requester.kind == "agent" else requester
    if not needs_human and approvals.may_decide(world, person, "result"):
        return [_shown(state, change, (person.name,))]
    humans = approvals.holders_of(world, (APPROVER,), task.project, humans_only=True)
    return [_shown(state, change, without(humans, author.name) or humans or (OWNER,))]


def _may_land_by_itself(state: State, task: Task, change: Change) -> bool:
    job = road.job_behind(state, change)
    asker = state.roster()[job.requester if job else task.requester]
    is_wanted = asker.kind == "human" or bool(job and (job.is_approved or job.is_scheduled))
    setup = road.setup_for(state, change)
    is_auto = setup.settings.auto and (change.inspection or 0) > setup.rules_event_id
    return is_auto and is_wanted and change.check_count > 0 and not flags_of(state, change)


def _shown(
    state: State, change: Change, approvers: tuple[str, ...], *, is_final: bool = True
) -> Entry:
    assert change.commit and change.inspection and change.checks
    facts = f.ChangeShown(
        opens=f.ApprovalTerms("result", approvers, asker=road.author_of(state, change).name),
        submission=change.event_id,
        commit=change.commit,
        round=change.round,
        inspection=change.inspection,
        checks=change.checks,
        reviews=change.reviews,
        unsaved=change.unsaved,
        flags=flags_of(state, change),
        is_final=is_final,
        lands_on=None if change.is_on_target else branch_for(state, change) or change.target,
    )
    return road.put_to_review(state, change, facts)


@rules.evolve(f.ChangeShown)
def _on_shown(state: MutableState, entry: Entry, facts: f.ChangeShown) -> None:
    deciding: dict[str, Any] = {"stage": "deciding", "returns": 0} if facts.is_final else {}
    road.update(state, entry, approval_id=entry.approval_id, **deciding)


def _decided_by(state: State, entry: Entry) -> Change | None:
    change = road.under_way(state, entry)
    return change if change and change.approval_id == entry.approval_id else None


@rules.extend(RespondApproval)
def _quietly(respond: Decider, world: World, proposal: Proposal[RespondApproval]) -> list[Entry]:
    """An approved change leaves its author nothing to do, so nobody is woken until it lands."""
    entries = respond(world, proposal)
    if proposal.body.decision == "approved" and _decided_by(world.state, entries[0]):
        entries[0].wakes = False
    return entries


@rules.react(f.ApprovalAnswered)
def follow_approval(world: World, entry: Entry) -> list[Entry]:
    state = world.state
    if (change := _decided_by(state, entry)) is None:  # a rejected one is no longer under way
        return []
    if state.roster()[entry.sender].kind != "human":
        return _to_person(world, change)
    why = f"as {entry.sender} approved {entry.approval_id}"
    return [road.about(state, change, c.ChangeCleared(why=why))]


@rules.evolve(c.ChangeCleared)
def _on_cleared(state: MutableState, entry: Entry, facts: c.ChangeCleared) -> None:
    cleared: dict[str, Any] = {"approval_id": None, "is_automatic": facts.is_automatic}
    road.update(state, entry, stage="landing", ticket=entry.event_id, **cleared)


@rules.react(c.ProjectSet, f.ChangeShown)
def reconsider(world: World, entry: Entry) -> list[Entry]:
    """What was to land by itself goes to a person, if the new settings would not have let it.

    Each card needs an id of its own, so one leads to the next.
    """
    state = world.state
    for change in state.find(Change, live=True):
        task = state.require(Task, change.task_id)
        is_automatic = change.stage == "landing" and change.is_automatic
        if is_automatic and not _may_land_by_itself(state, task, change):
            return _to_person(world, change)
    return []
