"""The records that every subject needs: who takes part, their inboxes, ids and timers."""

from datetime import datetime

from intentd.protocol.facts import ParticipantKind
from intentd.protocol.names import HOST_PREFIX, OWNER
from intentd.protocol.taint import Taint
from intentd.store.moments import to_us
from intentd.store.records import Record
from intentd.store.views import view


@view("counters", key="prefix TEXT", columns="last INTEGER")
class Counter(Record, frozen=True):
    prefix: str
    last: int


@view(
    "participants",
    key="name TEXT",
    columns="event_id INTEGER, retired INTEGER",
    indexes=("(retired) WHERE retired = 0",),
)
class Participant(Record, frozen=True, kw_only=True):
    name: str
    event_id: int
    kind: ParticipantKind
    roles: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()
    project: str | None = None
    client: str | None = None
    branch: str | None = None
    retired: bool = False
    heir: str | None = None  # who adopted it, until it returns
    taint: Taint | None = None
    tainted_event_id: int = 0
    # What its last cleared context had, and the event that cleared it.
    former_taint: tuple[Taint, int] | None = None
    person: str | None = None  # the invited human whom it answers to, or is; else the owner
    confined_to: tuple[str, ...] = ()
    worker_of: str | None = None  # its client, if intentd started it

    @property
    def is_person(self) -> bool:
        return self.person == self.name

    @property
    def projects(self) -> tuple[str, ...]:
        return (self.project,) if self.project else self.confined_to

    def belongs_to(self, project: str | None) -> bool:
        """A person who is not confined belongs to every project."""
        if projects := self.projects:
            return project in projects
        return project is None or self.is_person

    @property
    def is_owner(self) -> bool:
        return self.name == OWNER

    @property
    def is_host(self) -> bool:
        return self.name.startswith(HOST_PREFIX)

    def has_any_role(self, roles: tuple[str, ...]) -> bool:
        return any(role in self.roles for role in roles)


@view("projects", key="folded TEXT", columns="name TEXT")
class Project(Record, frozen=True):
    """A project keeps the spelling of its first member, whatever case others type it in."""

    folded: str
    name: str


@view(
    "inbox", key="participant TEXT, event_id INTEGER", columns="wakes INTEGER, acked_alone INTEGER"
)
class Delivery(Record, frozen=True):
    """One item of one inbox. It is `acked_alone` if it was acked ahead of the inbox's cursor."""

    participant: str
    event_id: int
    wakes: bool
    acked_alone: bool = False


@view("inbox_cursors", key="participant TEXT", columns="acked INTEGER")
class InboxCursor(Record, frozen=True):
    """How far an inbox is acked, told of by any notice, and told of by one that cost a turn."""

    participant: str
    acked: int = 0
    nudged: int = 0
    woken: int = 0
    nudged_at: datetime | None = None  # the first nudge that is still unanswered


@view(
    "timers",
    key="kind TEXT, about TEXT",
    short_rows=True,
    scratch={"check_at_us": lambda timer: to_us(timer.due_at)},
    indexes=("(check_at_us)",),
)
class Timer(Record, frozen=True):
    """The earliest moment at which the rule for `kind` may have something to do about `about`."""

    kind: str
    about: str
    due_at: datetime


@view("switches", key="name TEXT")
class Switch(Record, frozen=True):
    name: str
    on: bool
    event_id: int
    at: datetime
