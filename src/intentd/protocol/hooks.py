"""Hook intents on the wire: the declared kinds, schedules, and the hook routes' inputs."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from intentd.protocol.gateway import Folder
from intentd.protocol.intents import Audience, RequestTask, Seconds, Strict
from intentd.protocol.names import Label, Line, fold_fields
from intentd.protocol.requests import Moment, Paging

HookStatus = Literal[
    "pending", "running", "completed", "failed", "cancelled", "rescheduled", "rejected"
]
Missed = Literal["fire_once", "skip"]

FLOOR_TOKENS = 2000
MAX_PREVIEW_TIMES = 1000

Filled = Annotated[str, Meta(pattern=r"\S")]


class Remind(Strict, kw_only=True):
    """Put a note in the inbox of `target`."""

    target: Label
    subject: Filled
    message: str | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "target")


class FollowUp(Strict, kw_only=True):
    """Wake yourself with `prompt`."""

    prompt: Filled


class OpenTask(RequestTask, kw_only=True):
    """Open a task for `to`."""

    to: Audience

    def __post_init__(self) -> None:
        self.check()


class CallTool(Strict, kw_only=True):
    """Call a pinned tool through the gateway; the admitted result comes to your inbox.

    It runs in `folder`, which our clients fill in with your checkout.
    """

    provider: Label
    tool: Line
    arguments: dict[str, Any] | None = None
    folder: Folder | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "provider")


HOOK_KINDS: dict[str, type[Remind | FollowUp | OpenTask | CallTool]] = {
    "remind": Remind,
    "follow_up": FollowUp,
    "request_task": OpenTask,
    "call_tool": CallTool,
}


class When(Strict, kw_only=True):
    """One of: a task reaches `status` (default `completed`); an approval is decided (or ends as
    `status`); `idle` has done nothing for `seconds`; a thread ends.
    """

    task_id: Label | None = None
    approval_id: Label | None = None
    status: Label | None = None
    idle: Label | None = None
    seconds: Seconds | None = None
    thread_ended: Label | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "task_id", "approval_id", "status", "idle", "thread_ended")


class Schedule(Strict, kw_only=True):
    """Exactly one of `at`, `after_seconds`, `cron` and `when`. A time has an offset, or is local
    in `timezone`. `cron` needs `until` or `max_runs`, and `when` needs `until`.
    `for_seconds` is an `until` that counts from now.
    """

    at: Label | None = None
    after_seconds: Annotated[float, Meta(gt=0)] | None = None
    cron: Line | None = None
    when: When | None = None
    timezone: Label | None = None
    until: Label | None = None
    for_seconds: Annotated[float, Meta(gt=0)] | None = None
    max_runs: Annotated[int, Meta(ge=1)] | None = None
    missed: Missed | None = None


class FailedRun(Struct, frozen=True, kw_only=True):
    """The latest run of a hook, which failed. A recurring hook may still have a `next_run_at`."""

    hook_id: str
    reason: str
    failed_at: datetime
    next_run_at: datetime | None


class PreviewRequest(Strict, kw_only=True):
    """`from` defaults to now. A preview needs no end, and knows no horizon."""

    schedule: Any
    start: Moment | None = field(name="from", default=None)
    count: Annotated[int, Meta(ge=1, le=MAX_PREVIEW_TIMES)] = 5


class ApmlAnswer(Strict, kw_only=True):
    apml: str
    intent_id: Line | None = None
    task_id: Label | None = None
    thread_id: Label | None = None


class HookQuery(Paging, kw_only=True):
    status: Literal[HookStatus, "active"] | None = None
    kind: Label | None = None
    author: Label | None = None
    target: Label | None = None
    project: Line | None = None
    task_id: Label | None = None
    thread_id: Label | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "kind", "author", "target", "task_id", "thread_id")


class BudgetQuery(Strict):
    participant_id: Label | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "participant_id")
