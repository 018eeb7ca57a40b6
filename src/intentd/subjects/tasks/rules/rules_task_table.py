"""The task state machine: which intent a task takes in which status, and where it may lead."""

from intentd.kernel.all_records import Task
from intentd.protocol.problems import Refusal
from intentd.protocol.requests import TaskStatus

_OPEN: TaskStatus = "open"
_ASSIGNED: TaskStatus = "assigned"
_WORKING: TaskStatus = "in_progress"
_BLOCKED: TaskStatus = "blocked"
_SUBMITTED: TaskStatus = "submitted"

Moves = dict[str, tuple[TaskStatus, ...]]

_NOTE_ONLY: Moves = {"send_message": ()}
_WHILE_ACTIVE: Moves = _NOTE_ONLY | {
    "ask_clarification": (),
    "answer_clarification": (),
    "request_approval": (),
    "respond_approval": (),
    "cancel_approval": (),
    "cancel_task": ("cancelled",),
    "reassign_task": (_OPEN,),
}
_WHILE_HELD: Moves = _WHILE_ACTIVE | {
    "report_progress": (),
    "submit_result": (_SUBMITTED, "completed"),
}
_UNBLOCKED = (_ASSIGNED, _WORKING)
_LEFT: tuple[TaskStatus, ...] = (_OPEN, "failed")

# status -> intent -> the other statuses that it can lead to. A missing entry is a refusal.
TRANSITIONS: dict[TaskStatus, Moves] = {
    _OPEN: _WHILE_ACTIVE
    | {
        "accept_task": (_ASSIGNED,),
        "decline_task": (),
        "respond_approval": (_ASSIGNED,),
        "reassign_task": (),
    },
    _ASSIGNED: _WHILE_HELD
    | {
        "decline_task": (*_LEFT, _BLOCKED),
        "ask_clarification": (_BLOCKED,),
        "request_approval": (_BLOCKED,),
        "report_progress": (_WORKING,),
    },
    _WORKING: _WHILE_HELD
    | {
        "decline_task": (*_LEFT, _ASSIGNED, _BLOCKED),
        "ask_clarification": (_BLOCKED,),
        "request_approval": (_BLOCKED,),
    },
    _BLOCKED: _WHILE_HELD
    | {
        "decline_task": (*_LEFT, *_UNBLOCKED),
        "answer_clarification": _UNBLOCKED,
        "respond_approval": _UNBLOCKED,
        "cancel_approval": _UNBLOCKED,
    },
    _SUBMITTED: _WHILE_HELD
    | {
        "decline_task": (*_LEFT, *_UNBLOCKED, _BLOCKED),
        "submit_result": ("completed",),
        "respond_approval": ("completed", _WORKING, _BLOCKED),
    },
    "completed": _NOTE_ONLY,
    "cancelled": _NOTE_ONLY,
    "failed": _NOTE_ONLY,
}

# What `collaborative` adds: others may still join.
JOINING: dict[TaskStatus, Moves] = {
    _ASSIGNED: {"accept_task": ()},
    _WORKING: {"accept_task": ()},
    _BLOCKED: {"accept_task": _UNBLOCKED},
    _SUBMITTED: {"accept_task": ()},
}


def moves(task: Task) -> Moves:
    if task.assignment == "collaborative":
        return TRANSITIONS[task.status] | JOINING.get(task.status, {})
    return TRANSITIONS[task.status]


def require_move(task: Task, kind: str) -> None:
    if kind in moves(task):
        return
    if task.is_final:
        raise Refusal(
            "task_closed",
            f"{task.task_id} is {task.status}, which is final, so it takes no {kind}.",
            f"For rework, request a new task with follow_up_of {task.task_id}.",
        )
    if kind == "accept_task":
        raise already_assigned(task, "Leave it; you will hear if it opens again.")
    raise Refusal(
        "wrong_state",
        f"{task.task_id} is {task.status}, so it takes no {kind}.",
        "Read the task to see what it waits on.",
    )


def already_assigned(task: Task, hint: str) -> Refusal:
    return Refusal(
        "already_assigned",
        f"{task.task_id} is already held by {', '.join(task.assignees)}.",
        hint,
        assignees=task.assignees,
    )


def is_waiting(task: Task, name: str) -> bool:
    """Whether an assignee waits on a question or an approval of its own."""
    return any(each.blocking and each.asker == name for each in task.questions) or any(
        each.blocking and each.asker == name for each in task.approvals
    )


def derive_status(task: Task) -> TaskStatus:
    """The first that holds. Nobody writes a status but the events that end a task."""
    if task.is_final:
        return task.status
    if task.submissions and any(submission.status == "pending" for submission in task.submissions):
        return _SUBMITTED
    if not task.holders:
        return _OPEN
    if all(is_waiting(task, holder.name) for holder in task.holders):
        return _BLOCKED
    return _WORKING if any(holder.worked for holder in task.holders) else _ASSIGNED
