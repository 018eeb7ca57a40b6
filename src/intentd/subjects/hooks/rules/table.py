"""The hook state machine, and who sees a hook."""

from typing import Any

from intentd.kernel.records import Participant
from intentd.kernel.rights import declare_named
from intentd.kernel.world import State
from intentd.protocol import facts as f
from intentd.protocol import hook_facts as h
from intentd.protocol.hooks import HookStatus
from intentd.protocol.problems import Refusal
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.hooks.records import Hook
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import sees_task


def sees_hook(state: State, reader: Participant, hook: Hook) -> bool:
    if reader.is_owner or reader.name in (hook.author, hook.target):
        return True
    if hook.approval_id and reader.name in state.require(Approval, hook.approval_id).approvers:
        return True
    if hook.task_id:
        return sees_task(reader, state.require(Task, hook.task_id))
    return hook.thread_id is not None and reader.belongs_to(hook.project)


# Only a clock that was wrong brings back a hook that has ended.
_REWOUND: dict[str, tuple[HookStatus, ...]] = {"hook_rewound": ("pending",)}
_WHILE_LIVE: dict[str, tuple[HookStatus, ...]] = {
    **_REWOUND,
    "reschedule_hook": ("rescheduled", "pending"),
    "cancel_hook": ("cancelled",),
    "hook_cancelled": ("cancelled",),
    "hook_failed": ("failed",),
}

# status -> event -> the steps that it records. A missing entry is a refusal.
TRANSITIONS: dict[HookStatus, dict[str, tuple[HookStatus, ...]]] = {
    "pending": _WHILE_LIVE
    | {"hook_triggered": ("pending",), "hook_skipped": ("pending",), "hook_fired": ("running",)},
    "running": _WHILE_LIVE | {"hook_rearmed": ("pending",), "hook_completed": ("completed",)},
    "completed": _REWOUND,
    "failed": _REWOUND,
    "cancelled": _REWOUND,
    "rejected": {},
}
_STEPS = TRANSITIONS["pending"] | TRANSITIONS["running"]


def steps(facts: f.Facts) -> tuple[HookStatus, ...]:
    """The statuses through which an event takes its hook."""
    if isinstance(facts, h.HookScheduled):
        return ("rejected",) if facts.rejection else ("pending",)
    return () if facts.rejection else _STEPS.get(facts.KIND, ())


def require_move(hook: Hook, kind: str) -> None:
    if kind not in TRANSITIONS[hook.status]:
        raise Refusal(
            "hook_closed",
            f"{hook.hook_id} is {hook.status}, so it takes no {kind}.",
            "That is final. If it is still needed, schedule a new hook.",
        )


def about(hook: Hook, facts: f.Facts, **fields: Any) -> Entry:
    """An entry in a hook's scope. Without one, only those it concerns may read it."""
    return Entry(
        facts=facts,
        private=hook.thread_id is None,
        project=hook.project,
        task_id=hook.task_id,
        thread_id=hook.thread_id,
        hook_id=hook.hook_id,
        **fields,
    )


def void_approval(state: State, hook: Hook, reason: str) -> list[Entry]:
    approval = state.require(Approval, hook.approval_id) if hook.approval_id else None
    if approval is None or approval.status != "pending":
        return []
    return [approvals.cancel(approval, reason, by=approval.asker)]


def cancellation(state: State, hook: Hook, reason: str, **fields: Any) -> list[Entry]:
    """The author is told, but woken only if it may be waiting for the hook."""
    fields.setdefault("wakes", hook.timing is not None and hook.timing.when is not None)
    entry = about(hook, h.HookCancelled(reason=reason), recipients=(hook.author,), **fields)
    return [entry, *void_approval(state, hook, "its hook is cancelled")]


declare_named(Hook, "hook_id", sees_hook)
