"""Workers, the job that each task gives them, and the runners on which they run."""

from datetime import datetime
from typing import Literal

from msgspec import field

from intentd.protocol.views import Spending
from intentd.protocol.worker_facts import Cap, Question
from intentd.protocol.workers import Outcome, Prompt, Wait, WorkerState
from intentd.store.records import Record
from intentd.store.views import view

# A `parked` process waits at a prompt, and holds no place. One that is `ending` is no longer
# wanted, but its runner has not yet seen it go.
Process = Literal["working", "parked", "ending"]


@view(
    "workers",
    key="worker_id TEXT",
    columns="event_id INTEGER, task_id TEXT, state TEXT, live INTEGER",
    indexes=("(event_id)", "(task_id, event_id)", "(live, event_id) WHERE live = 1"),
)
class Worker(Record, frozen=True, kw_only=True):
    worker_id: str
    event_id: int
    last_event_id: int
    updated_at: datetime
    task_id: str
    person: str
    client: str
    prompt: Prompt
    state: WorkerState = "queued"
    outcome: Outcome | None = None
    waits_on: Wait | None = None
    until: datetime | None = None
    prompt_id: str | None = None
    process: Process | None = None
    runner_id: str | None = None
    session: str | None = None
    run: int = 0
    turn: int = 0
    turns_ended: int = 0
    # These count since its last turn that ended by itself.
    crashes: int = 0
    was_nudged: bool = False
    reason: str | None = None
    said_event_id: int | None = None
    last_words_event_id: int | None = None
    spent: Spending = field(default_factory=Spending)

    @property
    def live(self) -> bool:
        return self.state != "ended" or self.process is not None

    @property
    def holds_place(self) -> bool:
        return self.process in ("working", "ending")


class Asking(Record, frozen=True, kw_only=True):
    approval_id: str
    question: Question
    is_pending: bool = True
    cap: Cap | None = None
    digest: str | None = None
    grantable: bool = False


@view(
    "jobs",
    key="task_id TEXT",
    columns="event_id INTEGER, parent TEXT, needs_tidying INTEGER",
    indexes=("(parent) WHERE parent IS NOT NULL", "(needs_tidying) WHERE needs_tidying = 1"),
)
class Job(Record, frozen=True, kw_only=True):
    """All that a task's workers share: one worktree on one runner, and one allowance."""

    task_id: str
    event_id: int
    request: int  # the event that has the requester's `checkout`
    key: str
    person: str
    requester: str
    project: str | None
    clients: tuple[str, ...]
    here: bool = False
    is_scheduled: bool = False
    parent: str | None = None
    taken_from: str | None = None
    is_approved: bool = False  # a person has approved its start
    reviews_work_of: str | None = None  # the author, if it is a review
    catch_up: int | None = None
    accepted: str | None = None  # the commit that has landed
    worker_id: str | None = None  # the latest
    asking: Asking | None = None
    agreed: tuple[str, ...] = ()
    # Clients that have failed it, and those that were limited, each with its reset if known.
    failed: tuple[str, ...] = ()
    limited: dict[str, datetime | None] = field(default_factory=dict)
    limits_in_a_row: int = 0
    # An approval to go on adds a step to a cap.
    tokens: int = 0
    token_cap: int
    token_step: int
    seconds: float = 0
    seconds_cap: float
    seconds_step: float
    ignores_daily_cap: bool = False
    runner_id: str | None = None
    folder: str | None = None
    target: str | None = None
    base: str | None = None
    snapshot: str | None = None
    changed_files: int = 0
    is_whole: bool = True
    has_failed: bool = False  # its last snapshot
    saved_event_id: int | None = None
    branch: str | None = None
    needs_tidying: bool = False

    @property
    def is_asking(self) -> bool:
        return self.asking is not None and self.asking.is_pending


@view("runners", key="runner_id TEXT", columns="event_id INTEGER, person TEXT")
class Runner(Record, frozen=True, kw_only=True):
    """`limits` says until when each client is known to be limited on its machine."""

    runner_id: str
    event_id: int
    person: str
    instance: str
    places: int
    limits: dict[str, datetime] = field(default_factory=dict)
