"""Erasing old bulk from the store, and telling which of a task's files are still needed."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from intentd.protocol.intents import Strict
from intentd.protocol.names import LARGEST_ID
from intentd.protocol.requests import Moment

Bulk = Literal["results", "prompts", "checks", "diffs"]


class Pruning(Strict, kw_only=True):
    """One step through the log, from the event `after`."""

    before: Moment
    after: Annotated[int, Meta(ge=0, le=LARGEST_ID)] = 0
    dry_run: bool = False


class Amount(Struct, frozen=True):
    """`size_bytes` is before compression."""

    count: int = 0
    size_bytes: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.count + other.count, self.size_bytes + other.size_bytes)


class Pruned(Struct, frozen=True, kw_only=True):
    """Take the next step from `through`, until that is the `last` event that is old enough."""

    erased: dict[Bulk, Amount]
    through: int
    last: int


class StoreSize(Struct, frozen=True, kw_only=True):
    events: int
    size_bytes: int


class Work(Struct, frozen=True, kw_only=True):
    """What the log knows of the files and refs that a runner keeps under `key`.

    `ended_at` is None while they may still be needed. The task's latest change was `submitted` as
    one commit, and has `landed` as another.
    """

    key: str
    task_id: str
    project: str | None
    ended_at: datetime | None
    target: str | None
    base: str | None
    submitted: str | None
    landed: str | None
