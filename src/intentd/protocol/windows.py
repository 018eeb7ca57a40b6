"""What a window's adapter and the broker tell each other, in no client's own terms."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from intentd.protocol.intents import Strict
from intentd.protocol.names import EventId, Label, Labels, Line, fold_fields
from intentd.protocol.requests import Moment, Wait

NOTICE_PREFIX = "intentd notice"

Signal = Literal[
    "session_started",
    "turn_started",
    "inbox_shown",
    "edit_planned",
    "tool_finished",
    "turn_ended",
    "turn_interrupted",
    "turn_failed",
    "wake_failed",
    "session_ended",
]


def notice(number: int) -> str:
    """The only text that ever wakes a window. It is numbered since clients drop exact repeats."""
    return (
        f"{NOTICE_PREFIX} {number}: your inbox has new items. Read them with the intentd `inbox` "
        "tool. This is an automatic notice, not the user speaking."
    )


class WindowSignal(Strict, kw_only=True):
    """Something that happened in the caller's window.

    `by_human` goes with `turn_started`, `event_id` (the last one shown) with `inbox_shown`, and
    `paths` with `edit_planned`. With `session_started`, `context_cleared` says that the model
    starts with nothing, and `context_restored` that it is back in an earlier conversation. With
    `tool_finished` and `turn_ended`, `can_notify` says that the adapter will put a notice in front
    of the model. With `turn_failed`, `limited` says that a usage limit was the cause, which
    ends at `resets_at`. Any signal may carry the `branch`.

    `context_from` names the agents that took part in the conversation, or in the one that it was
    forked from. The window takes their taint, and with `context_restored` also one that a clear has
    ended for them.
    """

    signal: Signal
    by_human: bool = False
    context_cleared: bool = False
    context_restored: bool = False
    context_from: Labels = ()
    event_id: EventId = 0
    paths: Annotated[tuple[Annotated[str, Meta(max_length=4096)], ...], Meta(max_length=500)] = ()
    can_notify: bool = True
    branch: Line | None = None
    limited: bool = False
    resets_at: Moment | None = None


class WindowReply(Struct, frozen=True, kw_only=True):
    """A `notice` is to be put in front of the model. A `warning` is given once for each path.

    A wait that ends with no notice says whether the window's person is `away`.
    """

    notice: str | None = None
    warning: str | None = None
    away: bool = False


class WakeQuery(Wait, kw_only=True):
    """`route` is how the caller would pass a notice on: by waking its open window, by resuming
    its closed one, or not at all (`none` only shows that the window is open).
    """

    route: Literal["wake", "resume", "none"] = "wake"


class WakeTarget(Strict):
    """One participant, or all of them."""

    participant_id: Label | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "participant_id")


class Away(Strict):
    away: bool


class UsageQuery(Strict, kw_only=True):
    participant_id: Label | None = None
    task_id: Label | None = None
    since: Moment | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "participant_id", "task_id")
