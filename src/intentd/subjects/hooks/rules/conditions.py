"""Conditional hooks: whether what they wait for has happened, or no longer can."""

from datetime import datetime
from typing import NamedTuple, get_args

from msgspec.structs import replace

from intentd.kernel.records import Participant
from intentd.kernel.rights import sees_participant
from intentd.kernel.rules import Rules
from intentd.kernel.world import State, World
from intentd.protocol import facts as f
from intentd.protocol import hook_facts as h
from intentd.protocol.problems import Refusal
from intentd.protocol.requests import TaskStatus
from intentd.store.entries import Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import sees_approval
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules import table
from intentd.subjects.hooks.rules.schedules import invalid_schedule
from intentd.subjects.messages.records import Thread
from intentd.subjects.messages.rules import sees_thread
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import MOVING_EVENTS, sees_task, thread_has_ended

rules = Rules()


_DECIDED = ("approved", "rejected")
_APPROVAL_ENDS = (*_DECIDED, "expired", "cancelled")
_FORMS = (
    '`when` is one of {"task_id", "status"}, {"approval_id"}, {"idle": NAME, "seconds"} '
    'or {"thread_ended": ID}.'
)


class _Outcome(NamedTuple):
    met: bool
    reason: str


def checked(state: State, author: Participant, when: h.Condition) -> h.Condition:
    """The condition with its defaults, if it is well formed, the author's to see, and possible."""
    subjects = [
        each for each in (when.task_id, when.approval_id, when.idle, when.thread_ended) if each
    ]
    if len(subjects) != 1 or bool(when.idle) != bool(when.seconds):
        raise invalid_schedule("`when` does not hold exactly one whole condition", _FORMS)
    statuses = get_args(TaskStatus) if when.task_id else _APPROVAL_ENDS if when.approval_id else ()
    if when.status and when.status not in statuses:
        hint = f"It is one of: {', '.join(statuses)}." if statuses else _FORMS
        raise invalid_schedule(f"`when.status` cannot be {when.status!r} here", hint)
    visible = _visible(state, author, when)
    if visible is None:
        raise invalid_schedule(f"`when` names {subjects[0]}, which does not exist", "Check the id.")
    if not visible:
        raise Refusal(
            "not_permitted",
            f"{subjects[0]} is not yours to see.",
            "Wait on something in your own project.",
        )
    if when.task_id and not when.status:
        when = replace(when, status="completed")
    outcome = _outcome(state, when)
    if outcome and not outcome.met:
        raise invalid_schedule(f"`when` cannot come true: {outcome.reason}", "Do without the hook.")
    return when


def _visible(state: State, author: Participant, when: h.Condition) -> bool | None:
    if when.task_id and (task := state.get(Task, when.task_id)):
        return sees_task(author, task)
    if when.approval_id and (approval := state.get(Approval, when.approval_id)):
        return sees_approval(state, author, approval)
    if when.thread_ended and (thread := state.get(Thread, when.thread_ended)):
        return sees_thread(author, thread)
    if when.idle and (other := state.roster().get(when.idle)):
        return sees_participant(author, other)
    return None


def _outcome(state: State, when: h.Condition) -> _Outcome | None:
    """None while it is still open. Idleness is not in the log, so a timer judges that."""
    if when.task_id:
        task = state.require(Task, when.task_id)
        if task.status == when.status or task.is_final:
            return _Outcome(task.status == when.status, f"{task.task_id} is {task.status}")
    elif when.approval_id:
        approval = state.require(Approval, when.approval_id)
        if approval.status != "pending":
            wanted = (when.status,) if when.status else _DECIDED
            return _Outcome(approval.status in wanted, f"{when.approval_id} is {approval.status}")
    elif when.thread_ended and thread_has_ended(state, state.require(Thread, when.thread_ended)):
        return _Outcome(True, f"{when.thread_ended} has ended")
    return None


def awaits_end_of(timing: h.Timing | None, task: Task) -> bool:
    when = timing.when if timing else None
    return when is not None and (
        when.thread_ended == task.thread_id
        or (when.task_id == task.task_id and when.status == task.status)
    )


def trigger(hook: Hook, now: datetime, reason: str, caused_by: int | None = None) -> Entry:
    assert hook.timing
    due = max(now, hook.timing.not_before or now)
    return table.about(hook, h.HookTriggered(reason=reason, next_run_at=due), caused_by=caused_by)


@rules.react(*MOVING_EVENTS, f.ThreadEnded, h.HookScheduled, h.HookRescheduled, h.HookRewound)
def check_watchers(world: World, entry: Entry) -> list[Entry]:
    """A hook is also checked when it starts, since its condition may hold already."""
    state = world.state
    if isinstance(entry.facts, h.HookScheduled | h.HookRescheduled | h.HookRewound):
        watchers = [state.require(Hook, entry.hook_id)]
    else:
        subjects = filter(None, (entry.task_id, entry.thread_id, entry.approval_id))
        watchers = [hook for each in subjects for hook in state.find(Hook, watches=each)]
    entries = []
    for hook in watchers:
        when = hook.timing.when if hook.timing and hook.watches else None
        if when is None or (outcome := _outcome(state, when)) is None:
            continue
        if hook.timing and hook.timing.until and world.now > hook.timing.until:
            continue  # too late; its timer is about to say so
        if outcome.met:
            entries.append(trigger(hook, world.now, outcome.reason))
        else:
            entries += table.cancellation(state, hook, f"it can no longer fire: {outcome.reason}")
    return entries
