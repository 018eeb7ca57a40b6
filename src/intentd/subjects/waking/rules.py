"""Which unread items are worth a model's turn, and whose turn it is at an offer."""

from datetime import datetime, timedelta

from intentd.kernel.all_records import Approval, OfferTurn, Task
from intentd.kernel.world import Entry, Liveness, State, World
from intentd.protocol import facts as f
from intentd.subjects.tasks.rules.rules_task_table import is_waiting

_OFFERS = (f.TaskRequested.KIND, f.TaskOffered.KIND)


def _is_offer(name: str, item: Entry) -> bool:
    facts = item.facts
    if isinstance(facts, f.TaskReassigned):
        return name in facts.candidates
    return (facts.item_kind if isinstance(facts, f.ItemForwarded) else facts.KIND) in _OFFERS


def is_up_to(task: Task, name: str) -> bool:
    """Whether the next move on `task` is for `name`: to work on it, or to answer its offer."""
    if name in task.candidates:
        return all(each.asker != name for each in task.approvals)  # unless it has claimed it
    submitted = any(each.by == name and each.status == "pending" for each in task.submissions)
    return name in task.assignees and not (task.is_final or submitted or is_waiting(task, name))


def is_worth_a_turn(state: State, name: str, item: Entry) -> bool:
    """An item that asks nothing of `name`, or no longer does, waits for its next look."""
    facts = item.facts
    if not item.wakes or item.priority == "low":
        return False
    if facts.opens:
        approval = state.require(Approval, item.approval_id)
        return approval.status == "pending" and name in approval.approvers
    if isinstance(facts, f.ApprovalAnswered) and facts.subject in ("hook", "tool_call", "evidence"):
        return facts.decision == "rejected"  # a yes is followed by the run or the result
    if isinstance(facts, f.ApprovalCancelled):
        return state.require(Approval, item.approval_id).subject in ("request", "tool_call")
    if isinstance(facts, f.WorkWaiting):
        tasks = (state.require(Task, each) for each in (*facts.held, *facts.offered))
        return any(is_up_to(task, name) for task in tasks)
    if item.task_id is None:
        return True
    task = state.require(Task, item.task_id)
    if _is_offer(name, item):
        return name in task.candidates
    if isinstance(facts, f.QuestionAsked):
        return any(question.event_id == item.event_id for question in task.questions)
    if isinstance(facts, f.TaskCancelled):
        return name == task.requester or name in task.assignees
    if isinstance(facts, f.TaskDeclined):
        return facts.failed
    return not isinstance(facts, f.TaskAccepted)


def contested(state: State, name: str, item: Entry) -> Task | None:
    """The task that `item` offers, if only one can win it and others may."""
    if item.task_id is None or not _is_offer(name, item):
        return None
    task = state.require(Task, item.task_id)
    return task if task.assignment != "collaborative" and len(task.candidates) > 1 else None


def anothers_turn_until(world: World, liveness: Liveness, name: str, task: Task) -> datetime | None:
    """A candidate keeps its turn until it answers, ends its turn, leaves, or runs out of time."""
    turn = world.state.get(OfferTurn, task.task_id)
    if turn is None or turn.candidate == name or turn.candidate not in task.candidates:
        return None
    claimed = any(each.asker == turn.candidate for each in task.approvals)
    rested = liveness.last_rested_at(turn.candidate)
    if claimed or (rested and rested > turn.since):
        return None
    until = turn.since + timedelta(seconds=world.settings.wake.offer_seconds)
    return until if turn.since <= world.now < until else None
