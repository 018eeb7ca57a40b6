"""The state that rules read: what folding the log has left.

Records hold no content, only the ids of the events that do. That is why redaction has one place
to erase.
"""

from datetime import date, datetime
from operator import attrgetter
from typing import Literal

from msgspec import Struct, field

from intentd.protocol.facts import ParticipantKind, Subject
from intentd.protocol.hook_facts import CallOrder, TaskOrder, Timing
from intentd.protocol.hooks import HookStatus
from intentd.protocol.intents import Addressees, Assignment, Priority
from intentd.protocol.names import HOST_PREFIX, OWNER
from intentd.protocol.requests import ApprovalStatus, TaskStatus
from intentd.protocol.taint import Taint

_name_of = attrgetter("name")


class Record(Struct, frozen=True, omit_defaults=True):
    pass


class Counter(Record, frozen=True):
    prefix: str
    last: int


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


class Project(Record, frozen=True):
    """A project keeps the spelling of its first member, whatever case others type it in."""

    folded: str
    name: str


class WindowNumbers(Record, frozen=True):
    """The names from `STEM-1` to this number are all in use."""

    stem: str
    taken_up_to: int


class Delivery(Record, frozen=True):
    """One item of one inbox. It is `acked_alone` if it was acked ahead of the inbox's cursor."""

    participant: str
    event_id: int
    wakes: bool
    acked_alone: bool = False


class InboxCursor(Record, frozen=True):
    """How far an inbox is acked, told of by any notice, and told of by one that cost a turn."""

    participant: str
    acked: int = 0
    nudged: int = 0
    woken: int = 0
    nudged_at: datetime | None = None  # the first nudge that is still unanswered


class Thread(Record, frozen=True, kw_only=True):
    thread_id: str
    event_id: int
    started_by: str
    members: tuple[str, ...]
    ended: bool = False
    project: str | None = None
    task_id: str | None = None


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
    event_id: int
    by: str
    approval_id: str | None
    status: ApprovalStatus


class KeptNote(Record, frozen=True):
    """A note that was written while nobody held its task, and those who have it."""

    event_id: int
    author: str
    readers: tuple[str, ...]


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


class Stake(Record, frozen=True):
    """Someone's part in a task, so that "my tasks" is an index lookup."""

    participant: str
    relation: Relation
    active: bool
    task_event_id: int
    task_id: str


class Approval(Record, frozen=True, kw_only=True):
    approval_id: str
    event_id: int
    digest: str
    subject: Subject
    asker: str
    approvers: tuple[str, ...]
    created_at: datetime
    status: ApprovalStatus = "pending"
    private: bool = False
    hides_dialog: bool = False
    project: str | None = None
    task_id: str | None = None
    thread_id: str | None = None
    hook_id: str | None = None
    delegation_id: str | None = None
    expires_at: datetime | None = None
    closed_at: datetime | None = None
    close_event_id: int | None = None
    decided_by: str | None = None
    reason: str | None = None


class Timer(Record, frozen=True):
    """The earliest moment at which the rule for `kind` may have something to do about `about`."""

    kind: str
    about: str
    due_at: datetime


class Switch(Record, frozen=True):
    name: str
    on: bool
    event_id: int
    at: datetime


class Wake(Record, frozen=True):
    event_id: int
    at: datetime


class WakeHistory(Record, frozen=True):
    """A window's wakes in the last hour, and its place in a chain of agent-to-agent wakes.

    `freed_by` is the event that last took a task off its hands, until it is told of its others.
    """

    participant: str
    wakes: tuple[Wake, ...] = ()
    depth: int = 0
    chain: int = 0
    alarmed_at: datetime | None = None
    freed_by: int = 0


class BrakedChain(Record, frozen=True):
    """The owner has been told about this chain."""

    chain: int
    event_id: int


class OfferTurn(Record, frozen=True):
    """The candidate who was last nudged for a task that only one can win."""

    task_id: str
    candidate: str
    since: datetime


class Reservation(Record, frozen=True, kw_only=True):
    event_id: int
    holder: str
    paths: tuple[str, ...]
    project: str | None = None
    task_id: str | None = None
    expires_at: datetime | None = None


class LastTask(Record, frozen=True):
    participant: str
    task_id: str


class Usage(Record, frozen=True):
    participant: str
    task_id: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int


class Run(Record, frozen=True):
    """What a hook last put in agents' inboxes."""

    event_id: int
    readers: tuple[str, ...]


class Hook(Record, frozen=True, kw_only=True):
    hook_id: str
    event_id: int
    last_event_id: int
    author: str
    kind: str
    status: HookStatus
    timing: Timing | None = None
    target: str | None = None
    order: TaskOrder | None = None
    call: CallOrder | None = None
    taint: Taint | None = None
    priority: Priority = "normal"
    project: str | None = None
    task_id: str | None = None
    thread_id: str | None = None
    next_run_at: datetime | None = None
    armed_at: datetime | None = None  # when it was admitted, moved or approved
    runs: int = 0
    recent_runs: tuple[Run, ...] = ()
    ack_by: datetime | None = None
    triggered: bool = False
    needs_approval: bool = False
    approval_id: str | None = None
    approved: bool = False
    payer: str | None = None
    tokens_per_run: int = 0
    due_times_used: int = 0  # run or missed, since it was admitted or moved
    failed_event_id: int | None = None  # set while its latest run is one that failed
    reserved_runs: dict[date, int] = field(default_factory=dict)

    @property
    def live(self) -> bool:
        return self.status in ("pending", "running")

    @property
    def awaits_approval(self) -> bool:
        return self.live and self.needs_approval and not self.approved

    @property
    def watches(self) -> str | None:
        """The task, approval or thread whose events may decide its condition."""
        waiting = self.live and not self.triggered
        return self.timing.watches if self.timing and waiting else None

    @property
    def awaits_ack_of(self) -> str | None:
        return self.target if self.status == "running" else None


class LiveHooks(Record, frozen=True):
    author: str
    count: int


class FollowUpChain(Record, frozen=True):
    """When an agent's follow-ups in one scope last ran."""

    author: str
    scope: str
    last_run_at: datetime


class BudgetDay(Record, frozen=True):
    agent: str
    day: str
    reserved: int
    spent: int


class UnbilledRun(Record, frozen=True, kw_only=True):
    """The latest run for a window, and those before it that no usage report has covered."""

    participant: str
    event_id: int
    hook_id: str
    payer: str
    day: date
    estimate: int
    reported: bool = False  # the turn that read it has reported its usage
    earlier: tuple["UnbilledRun", ...] = ()
