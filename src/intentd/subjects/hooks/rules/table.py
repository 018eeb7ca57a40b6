"""The hook state machine, and who sees a hook."""

from datetime import datetime
from typing import Any, ClassVar, Generic, TypeVar

from msgspec.structs import replace

from intentd.kernel.records import Participant
from intentd.kernel.rights import declare_named
from intentd.kernel.world import Liveness, MutableState, State, World, union
from intentd.protocol import facts as f
from intentd.protocol import hook_facts as h
from intentd.protocol.hooks import FLOOR_TOKENS, HookParams, HookStatus
from intentd.protocol.names import APPROVER, OWNER
from intentd.protocol.problems import Refusal
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.hooks.records import Hook
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import sees_task

P = TypeVar("P", bound=HookParams)

KINDS: dict[str, "HookKind[Any]"] = {}


class HookKind(Generic[P]):
    """What differs between kinds of hook. Each is a subclass in `kinds.py`.

    By default, a run puts the hook's params in its author's inbox, and is then over.
    """

    params: type[P]
    # A run lasts until its target has acked it, and fails if the target never does.
    awaits_ack: ClassVar[bool] = False
    # A second run does no harm, so a run that a wrong clock caused is made again.
    is_repeatable: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        kind = cls()
        KINDS[kind.params.NAME] = kind

    # Admission calls these in this order. Any of them may raise a Refusal.

    def prepare(self, state: State, hook: Hook, params: P) -> Hook:
        """Copy to the hook what rules need of its params, since redaction can erase those."""
        return replace(hook, target=hook.author)

    def participants(self, hook: Hook) -> tuple[str, ...]:
        """Each of these must exist, and the author must be allowed to see it."""
        return (hook.target or hook.author,)

    def reader(self, hook: Hook) -> str | None:
        """Who reads a run, if that is known. A run that a human reads costs no tokens."""
        return hook.target

    def tokens_per_run(self, world: World, hook: Hook, estimate: int | None) -> int:
        reader = self.reader(hook)
        runs_no_model = reader is not None and world.state.roster()[reader].kind == "human"
        return 0 if runs_no_model else max(estimate or 0, FLOOR_TOKENS)

    def payer(self, author: Participant, hook: Hook) -> str:
        """The budget from which the runs of an agent's hook are reserved."""
        return author.name

    def require_rights(self, world: World, author: Participant, hook: Hook) -> None:
        """Refuse what the author could not do by hand."""

    def pace(self, world: World, hook: Hook, timing: h.Timing, first: datetime | None) -> h.Timing:
        """Refuse or delay an agent's hook whose `first` run would come too soon."""
        return timing

    def needs_approval(self, world: World, hook: Hook) -> bool:
        """Whether it needs an approval that neither its author nor the settings asked for."""
        return False

    def approvers(self, world: World, hook: Hook) -> tuple[str, ...]:
        return approvals.holders_of(world, (APPROVER,), hook.project)

    def require_runnable(self, params: object) -> None:
        """The last check of a new hook. It is given the params as they were sent."""

    def moved(self, state: State, hook: Hook) -> Hook:
        """The hook with a fresh `call`, once a move of it is admitted."""
        return hook

    # Firing.

    def could_be_acked(self, state: State, hook: Hook, liveness: Liveness) -> bool:
        """Whether the hook should fail if nobody has acked its recent runs."""
        return True

    def fire(self, world: World, hook: Hook) -> list[Entry]:
        """The events that follow `hook_fired`. If none ends the run, a reaction must end it."""
        return [] if self.awaits_ack else [end_of_run(hook, "it was delivered")]

    def record_run(self, state: MutableState, hook: Hook, entry: Entry) -> None:
        """Fold `hook_fired` into records of the kind's own."""


def sees_hook(state: State, reader: Participant, hook: Hook) -> bool:
    if reader.is_owner or reader.name in (hook.author, hook.target):
        return True
    if hook.approval_id and reader.name in state.require(Approval, hook.approval_id).approvers:
        return True
    if hook.task_id:
        return sees_task(reader, state.require(Task, hook.task_id))
    return hook.thread_id is not None and reader.belongs_to(hook.project)


# A hook that has ended comes back only when a wrong clock is put right.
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


def out_of_reach(detail: str) -> Refusal:
    return Refusal("not_permitted", detail, "Keep to your own project's tasks, threads and people.")


def require_move(hook: Hook, kind: str) -> None:
    if kind not in TRANSITIONS[hook.status]:
        raise Refusal(
            "hook_closed",
            f"{hook.hook_id} is {hook.status}, so it takes no {kind}.",
            "That is final. If it is still needed, schedule a new hook.",
        )


def about(hook: Hook, facts: f.Facts, **fields: Any) -> Entry:
    """An event in the hook's thread. If the hook has no thread, the event is private."""
    return Entry(
        facts=facts,
        private=hook.thread_id is None,
        project=hook.project,
        task_id=hook.task_id,
        thread_id=hook.thread_id,
        hook_id=hook.hook_id,
        **fields,
    )


def failure(hook: Hook, reason: str, *, tell_owner: bool) -> Entry:
    told = union([hook.author], [OWNER] if tell_owner else [])
    return about(hook, h.HookFailed(reason=reason), recipients=told, caused_by=hook.last_event_id)


def end_of_run(hook: Hook, reason: str) -> Entry:
    return about(hook, (h.HookRearmed if hook.goes_on else h.HookCompleted)(reason=reason))


def failed_run(hook: Hook, reason: str, **fields: Any) -> Entry:
    """A recurring hook goes on to its next run."""
    return about(hook, h.HookRearmed(reason=reason, failed=True), **fields)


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
