"""The queries and bodies of every route other than `POST /intents`."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, get_args

from msgspec import Meta

from intentd.protocol.facts import ParticipantKind, Subject
from intentd.protocol.intents import Strict
from intentd.protocol.names import (
    EventId,
    Label,
    Labels,
    Line,
    fold,
    fold_all,
    fold_fields,
    fold_project,
    new_name,
)

MAX_PAGE_ITEMS = 1000
MAX_WAIT_SECONDS = 3600
# No list of what waits leaves out, without a word, an approval that has less time than this.
EXPIRES_SOON = timedelta(minutes=15)

TaskStatus = Literal[
    "open", "assigned", "in_progress", "blocked", "submitted", "completed", "cancelled", "failed"
]
ApprovalStatus = Literal["pending", "approved", "rejected", "expired", "cancelled"]
Presence = Literal["online", "idle", "offline"]

FINAL_STATUSES = ("completed", "cancelled", "failed")
ACTIVE_STATUSES = tuple(each for each in get_args(TaskStatus) if each not in FINAL_STATUSES)

Limit = Annotated[int, Meta(ge=1, le=MAX_PAGE_ITEMS)]
WaitSeconds = Annotated[float, Meta(ge=0, le=MAX_WAIT_SECONDS)]
Moment = Annotated[datetime, Meta(tz=True)]


class Registration(Strict, kw_only=True):
    """A window gives its `client`, and may leave its name to the broker."""

    participant_id: Label | None = None
    kind: ParticipantKind = "agent"
    roles: Labels = ()
    capabilities: Labels = ()
    project: Line | None = None
    client: Label | None = None
    branch: Line | None = None

    def __post_init__(self) -> None:
        if self.participant_id is None and self.client is None:
            raise ValueError("`participant_id` is missing")
        self.participant_id = self.participant_id and new_name(self.participant_id)
        self.client = self.client and new_name(self.client)
        self.roles = fold_all(self.roles)
        self.capabilities = fold_all(self.capabilities)
        self.project = fold_project(self.project)


class ParticipantChange(Strict, kw_only=True):
    """A list that is given replaces the old one."""

    roles: Labels | None = None
    capabilities: Labels | None = None

    def __post_init__(self) -> None:
        self.roles = self.roles and fold_all(self.roles)
        self.capabilities = self.capabilities and fold_all(self.capabilities)


Secret = Annotated[str, Meta(min_length=1, max_length=200)]


class Invitation(Strict, kw_only=True):
    """With `projects` it is confined to them. `again` is for one who has been invited before."""

    participant_id: Label
    kind: ParticipantKind = "human"
    roles: Labels = ()
    projects: Annotated[tuple[Line, ...], Meta(max_length=100)] = ()
    ttl_seconds: Annotated[float, Meta(gt=0, le=30 * 24 * 3600)] = 24 * 3600
    again: bool = False

    def __post_init__(self) -> None:
        self.participant_id = new_name(self.participant_id)
        self.roles = fold_all(self.roles)
        self.projects = tuple(each.strip() for each in self.projects)
        if not all(self.projects):
            raise ValueError("One of `projects` is blank")
        if self.again and (self.roles or self.projects):
            raise ValueError("`again` keeps the roles and projects as they are")


class LoginCode(Strict):
    code: Secret


class Logout(Strict):
    tokens: Annotated[tuple[Secret, ...], Meta(min_length=1, max_length=2000)]


class Adoption(Strict):
    into: Label

    def __post_init__(self) -> None:
        self.into = fold(self.into)


class Ack(Strict):
    """With `alone`, the items before this one stay unread."""

    event_id: EventId
    alone: bool = False


class Wait(Strict, kw_only=True):
    wait: WaitSeconds = 0


class InboxQuery(Wait, kw_only=True):
    """With `peek`, a call's outcome among the items does not count as read."""

    after: EventId = 0
    limit: Limit = 100
    peek: bool = False


class Paging(Strict, kw_only=True):
    """`after` is the `event_id` of the last item of the page before, in either order."""

    after: EventId = 0
    limit: Limit = 100
    order: Literal["oldest", "newest"] = "oldest"


class ParticipantQuery(Paging, kw_only=True):
    project: Line | None = None
    role: Label | None = None
    capability: Label | None = None
    kind: ParticipantKind | None = None
    status: Literal[Presence, "retired", "all"] | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "role", "capability")


class TaskQuery(Paging, kw_only=True):
    status: Literal[TaskStatus, "active"] | None = None
    project: Line | None = None
    requester: Label | None = None
    assignee: Label | None = None
    offered_to: Label | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "requester", "assignee", "offered_to")


class ApprovalQuery(Paging, kw_only=True):
    status: ApprovalStatus | None = None
    subject: Subject | None = None
    project: Line | None = None
    task_id: Label | None = None
    requester: Label | None = None
    approver: Label | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "task_id", "requester", "approver")


class SearchQuery(Paging, kw_only=True):
    q: Annotated[str, Meta(max_length=500)]
    order: Literal["oldest", "newest"] = "newest"
    project: Line | None = None
    task_id: Label | None = None
    kind: Label | None = None
    sender: Label | None = None
    since: Moment | None = None
    until: Moment | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "task_id", "kind", "sender")


class ReplayQuery(Paging, kw_only=True):
    task_id: Label | None = None
    thread_id: Label | None = None
    kind: Label | None = None
    sender: Label | None = None
    since: Moment | None = None
    until: Moment | None = None
    wait: WaitSeconds = 0

    def __post_init__(self) -> None:
        fold_fields(self, "task_id", "thread_id", "kind", "sender")
