"""Tasks, and who has a part in each."""

from datetime import datetime
from operator import attrgetter
from typing import Literal

from intentd.protocol.facts import Subject
from intentd.protocol.intents import Addressees, Assignment, Priority
from intentd.protocol.requests import ApprovalStatus, TaskStatus
from intentd.store.records import Record
from intentd.store.views import view

_name_of = attrgetter("name")


class Holder(Record, frozen=True, kw_only=True):
    """An assignee. Silence counts from `clock_started_at`, which is None while it waits."""

    name: str
    event_id: int
    worked: bool = False
    stale: bool = False
    clock_started_at: datetime | None = None


class Question(Record, frozen=True, kw_only=True):
    event_id: int
    asker: str
    asked: tuple[str, ...]
    blocking: bool


class OpenApproval(Record, frozen=True, kw_only=True):
    approval_id: str
    subject: Subject
    asker: str
    approvers: tuple[str, ...]
    blocking: bool = False


class Submission(Record, frozen=True, kw_only=True):
    """One that `is_change` stays pending after its approval, until it has landed."""

    event_id: int
    by: str
    approval_id: str | None
    status: ApprovalStatus
    is_change: bool = False

    @property
    def is_on_its_way(self) -> bool:
        return self.is_change and self.status == "pending"


class KeptNote(Record, frozen=True):
    """A note that was written while nobody held its task, and those who have it."""

    event_id: int
    author: str
    readers: tuple[str, ...]


@view(
    "tasks",
    key="task_id TEXT",
    columns="event_id INTEGER, status TEXT, project TEXT, queued INTEGER, reviews TEXT",
    numbered=True,
    indexes=(
        "(status, event_id)",
        "(project, event_id)",
        "(queued, event_id) WHERE queued = 1",
        "(reviews) WHERE reviews IS NOT NULL",
    ),
)
class Task(Record, frozen=True, kw_only=True):
    task_id: str
    thread_id: str
    event_id: int
    offer_event_id: int
    requester: str
    audience: Addressees
    stale_seconds: float
    created_at: datetime
    updated_at: datetime
    status: TaskStatus = "open"
    project: str | None = None
    priority: Priority = "normal"
    assignment: Assignment = "first"
    lease_seconds: float | None = None
    offered: tuple[str, ...] = ()
    declined: tuple[str, ...] = ()
    guests: tuple[str, ...] = ()  # parties, past and present, from outside the task's project
    holders: tuple[Holder, ...] = ()
    questions: tuple[Question, ...] = ()
    approvals: tuple[OpenApproval, ...] = ()
    submissions: tuple[Submission, ...] = ()
    notes: tuple[KeptNote, ...] = ()
    depends_on: tuple[str, ...] = ()
    unmet: tuple[str, ...] = ()
    dependents: tuple[str, ...] = ()
    follow_up_of: str | None = None
    review: str | None = None  # who reviews its change, in place of the project's setting
    reviews: str | None = None  # the task whose change it reviews
    percent: int | float | None = None
    cards: tuple[int, ...] = ()
    artifacts: tuple[int, ...] = ()
    end_event_id: int | None = None

    @property
    def is_final(self) -> bool:
        return self.end_event_id is not None

    @property
    def assignees(self) -> tuple[str, ...]:
        return tuple(map(_name_of, self.holders))

    @property
    def candidates(self) -> tuple[str, ...]:
        """Those whose offer stands: they could take the task now, and have not declined."""
        taken = self.holders and self.assignment != "collaborative"
        if self.is_final or self.unmet or taken:
            return ()
        settled = (*self.declined, *self.assignees)
        return (
            tuple(name for name in self.offered if name not in settled) if settled else self.offered
        )

    @property
    def queued(self) -> bool:
        return self.audience.queue and self.status == "open" and not self.unmet

    def holder(self, name: str) -> Holder | None:
        return next((holder for holder in self.holders if holder.name == name), None)

    def parties_other_than(self, *names: str) -> tuple[str, ...]:
        parties = dict.fromkeys((self.requester, *self.assignees))
        return tuple(party for party in parties if party not in names)


Relation = Literal["requester", "assignee", "candidate", "asker", "asked", "approver", "guest"]


@view(
    "stakes",
    key="participant TEXT, relation TEXT, active INTEGER, task_event_id INTEGER",
    columns="task_id TEXT",
)
class Stake(Record, frozen=True):
    """Someone's part in a task, so that "my tasks" is an index lookup."""

    participant: str
    relation: Relation
    active: bool
    task_event_id: int
    task_id: str
