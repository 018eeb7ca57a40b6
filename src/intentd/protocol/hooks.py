"""Hooks on the wire: each kind's params and words, schedules, and the hook routes' inputs."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct, field

from intentd.protocol.gateway import Folder
from intentd.protocol.intents import Audience, RequestTask, Seconds, Strict
from intentd.protocol.names import Label, Line, fold_fields, fold_project, new_name
from intentd.protocol.requests import Moment, Paging

HookStatus = Literal[
    "pending", "running", "completed", "failed", "cancelled", "rescheduled", "rejected"
]
Missed = Literal["fire_once", "skip"]

FLOOR_TOKENS = 2000
MAX_PREVIEW_TIMES = 1000

Filled = Annotated[str, Meta(pattern=r"\S")]


class CommandLine(Struct, frozen=True, kw_only=True):
    """What was typed after `intentd hook add KIND`. The two functions ask the broker."""

    text: str
    details: str | None
    to: tuple[str, ...]
    own_name: Callable[[], str]
    audience: Callable[[], Audience]


HOOK_KINDS: dict[str, type["HookParams"]] = {}


class HookParams(Strict, kw_only=True):
    """The params of one kind of hook, and its words on every face.

    Its admission and firing are a `HookKind`, in `subjects/hooks/rules/kinds.py`.
    """

    NAME: ClassVar[str]
    # The param that says what a hook is about, in lists and notifications.
    MAIN_PARAM: ClassVar[str]
    # For the MCP tool: "remind" DOES "notifies someone". By default it shows every param.
    DOES: ClassVar[str]
    IS_DESCRIBED_FIRST: ClassVar[bool] = False
    SHOWN_PARAMS: ClassVar[tuple[str, ...]] = ()
    # For the command's help: "TEXT is a reminder's subject".
    TEXT_IS: ClassVar[str] = ""
    # It is typed like `intentd request call`, and our clients fill in its `folder`.
    IS_A_TOOL_CALL: ClassVar[bool] = False
    # If APML has this kind: the `kind` of its <effect>, and the param that each tag gives.
    APML: ClassVar[tuple[str, dict[str, str]] | None] = None

    def __init_subclass__(cls) -> None:
        HOOK_KINDS[cls.NAME] = cls

    @classmethod
    def from_command(cls, typed: CommandLine) -> dict[str, Any]:
        """A ValueError is shown as a mistake in the command."""
        if typed.to:
            raise ValueError(f"{cls.NAME} takes no --to.")
        return {cls.MAIN_PARAM: "\n".join(filter(None, (typed.text, typed.details)))}

    @classmethod
    def summary(cls, params: Mapping[str, Any]) -> str | None:
        """`params` are as they were sent, so those of a rejected hook may hold anything."""
        main = params.get(cls.MAIN_PARAM)
        return main if isinstance(main, str) else None


_TOO_MANY_TARGETS = "A remind has one --to, and a follow_up is for yourself."


class Remind(HookParams, kw_only=True):
    """Put a note in the inbox of `target`."""

    NAME = "remind"
    MAIN_PARAM = "subject"
    DOES = "notifies someone (the user is `owner`)"
    TEXT_IS = "a reminder's subject"
    APML = ("remind", {"target": "target", "subject": "subject", "message": "message"})

    target: Label
    subject: Filled
    message: str | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "target")

    @classmethod
    def from_command(cls, typed: CommandLine) -> dict[str, Any]:
        if len(typed.to) > 1:
            raise ValueError(_TOO_MANY_TARGETS)
        target = typed.to[0] if typed.to else typed.own_name()
        return {"target": target, "subject": typed.text, "message": typed.details}


class FollowUp(HookParams, kw_only=True):
    """Wake yourself with `prompt`."""

    NAME = "follow_up"
    MAIN_PARAM = "prompt"
    DOES = "wakes you with a prompt"
    IS_DESCRIBED_FIRST = True
    TEXT_IS = "a follow-up's prompt"
    APML = ("follow-up-turn", {"prompt-text": "prompt"})

    prompt: Filled

    @classmethod
    def from_command(cls, typed: CommandLine) -> dict[str, Any]:
        if typed.to:
            raise ValueError(_TOO_MANY_TARGETS)
        return super().from_command(typed)


class OpenTask(HookParams, RequestTask, kw_only=True):
    """Open a task for `to`."""

    NAME = "request_task"
    MAIN_PARAM = "title"
    DOES = "opens a task"
    SHOWN_PARAMS = ("to", "title", "text")  # the request_task tool shows the others
    TEXT_IS = "a task's title"

    to: Audience

    def __post_init__(self) -> None:
        self.check()
        if self.review:
            raise ValueError("A hook takes no `review`; the project's setting holds")

    @classmethod
    def from_command(cls, typed: CommandLine) -> dict[str, Any]:
        if not typed.to:
            raise ValueError("request_task needs --to.")
        return {"title": typed.text, "text": typed.details, "to": typed.audience()}


class CallTool(HookParams, kw_only=True):
    """Call a pinned tool through the gateway; the admitted result comes to your inbox.

    It runs in `folder`, which our clients fill in with your checkout.
    """

    NAME = "call_tool"
    MAIN_PARAM = "tool"
    DOES = "calls a gated tool"
    SHOWN_PARAMS = ("provider", "tool", "arguments")
    IS_A_TOOL_CALL = True

    provider: Label
    tool: Line
    arguments: dict[str, Any] | None = None
    folder: Folder | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "provider")

    @classmethod
    def summary(cls, params: Mapping[str, Any]) -> str | None:
        is_whole = {"provider", "tool"} <= params.keys()
        return f"{params['provider']}.{params['tool']}" if is_whole else None


def hook_summary(kind: str, params: Mapping[str, Any]) -> str | None:
    """What a hook is about. A rejected one may have the params of some other kind."""
    shapes = sorted(HOOK_KINDS.values(), key=lambda shape: kind != shape.NAME)
    return next(filter(None, (shape.summary(params) for shape in shapes)), None)


class When(Strict, kw_only=True):
    """One of: a task reaches `status` (default `completed`); an approval is decided (or ends as
    `status`); `idle` has done nothing for `seconds`; a thread ends; a `signal` is sent in
    `project` (default: the author's).
    """

    task_id: Label | None = None
    approval_id: Label | None = None
    status: Label | None = None
    idle: Label | None = None
    seconds: Seconds | None = None
    thread_ended: Label | None = None
    signal: Label | None = None
    project: Line | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "task_id", "approval_id", "status", "idle", "thread_ended")
        self.signal, self.project = (
            self.signal and new_name(self.signal),
            fold_project(self.project),
        )


class Schedule(Strict, kw_only=True):
    """Exactly one of `at`, `after_seconds`, `cron` and `when`. A time has an offset, or is local
    in `timezone`. An agent's `cron` needs `until` or `max_runs`. `when` needs `until`, except for a
    human's signal. `for_seconds` is an `until` that counts from now.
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


class SignalDetails(Strict, kw_only=True):
    """Only a sender without a project may name one."""

    text: str | None = None
    project: Line | None = None
    intent_id: Line | None = None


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
