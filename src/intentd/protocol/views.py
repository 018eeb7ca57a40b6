"""What the broker answers with.

Kinds and states are plain strings here, and unknown fields are ignored, so that a client keeps
working against a newer broker.
"""

from datetime import date, datetime
from typing import Any, Generic, TypeVar

from msgspec import Struct, field

from intentd.protocol import intents
from intentd.protocol.hooks import FailedRun
from intentd.protocol.rules import Rule
from intentd.protocol.taint import Taint

T = TypeVar("T")


class Health(Struct, frozen=True, kw_only=True):
    status: str
    version: str
    protocol: int
    pid: int


class Event(Struct, frozen=True, kw_only=True):
    """One entry of the log. `body` holds its facts and, unless `redacted`, its content."""

    event_id: int
    kind: str
    intent_id: str | None
    sender: str = field(name="from")
    recipients: tuple[str, ...]
    task_id: str | None
    thread_id: str | None
    approval_id: str | None
    hook_id: str | None
    delegation_id: str | None
    caused_by: int | None
    created_at: datetime
    body: dict[str, Any]
    hash: str
    priority: str
    project: str | None
    metadata: dict[str, Any]
    redacted: bool


class ThreadEvent(Event, frozen=True, kw_only=True):
    """An event with how far it has got for each recipient."""

    receipts: dict[str, str]


class Page(Struct, Generic[T], frozen=True):
    """When `more` is true, ask again with `after` set to the last item's `event_id`."""

    items: list[T]
    more: bool


class Inbox(Struct, frozen=True, kw_only=True):
    """Unread items, oldest first. `cursor` is how far the inbox has been acked."""

    items: list[Event]
    cursor: int
    more: bool


class Cursor(Struct, frozen=True):
    cursor: int


class Thread(Struct, frozen=True, kw_only=True):
    thread_id: str
    task_id: str | None
    project: str | None
    started_by: str
    ended: bool
    items: list[ThreadEvent]
    more: bool


class Participant(Struct, frozen=True, kw_only=True):
    """It is `blocked` while a permission prompt of its waits for an answer.

    A window that has `stopped` is `limited`, perhaps until `resets_at`, or its turn has `failed`.
    """

    participant_id: str
    kind: str
    roles: tuple[str, ...]
    capabilities: tuple[str, ...]
    project: str | None
    client: str | None
    branch: str | None
    presence: str
    last_seen_at: datetime | None
    retired: bool
    taint: Taint | None
    event_id: int
    person: str | None = None
    confined_to: tuple[str, ...] = ()
    blocked: bool = False
    is_worker: bool = False
    stopped: str | None = None
    resets_at: datetime | None = None


class Credentials(Struct, frozen=True):
    """The token is shown this once; the broker keeps only its hash."""

    participant: Participant
    token: str


class InvitationCode(Struct, frozen=True, kw_only=True):
    """The code is shown this once. `url` is the broker's public one, if it has one."""

    participant: Participant
    code: str
    expires_at: datetime
    url: str | None


class Login(Struct, frozen=True, kw_only=True):
    """A person's windows join with the `join_token`. An agent gets none."""

    participant: Participant
    token: str
    join_token: str | None


class Submission(Struct, frozen=True, kw_only=True):
    event_id: int
    sender: str = field(name="from")
    approval_id: str | None
    status: str
    text: str | None
    artifacts: tuple[str, ...]


class Question(Struct, frozen=True, kw_only=True):
    event_id: int
    task_id: str
    sender: str = field(name="from")
    to: tuple[str, ...]
    blocking: bool
    text: str | None


class Obstacle(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A `question`, `approval` or `dependency` that a task waits on, and who can clear it.

    A dependency that has `ended` as `cancelled` or `failed` will never be completed.
    """

    kind: str
    event_id: int | None = None
    approval_id: str | None = None
    task_id: str | None = None
    who: tuple[str, ...] = ()
    ended: str | None = None


class Card(Struct, frozen=True, kw_only=True):
    """`card` has a `type`: `text`, `table` or `progress`."""

    event_id: int
    sender: str = field(name="from")
    card: dict[str, Any]


class Artifact(Struct, frozen=True, kw_only=True):
    event_id: int
    sender: str = field(name="from")
    name: str
    media_type: str | None
    sha256: str
    size_bytes: int


class Spending(Struct, frozen=True, kw_only=True):
    """`cost_usd` is None unless the client reports money."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = None

    def __add__(self, other: "Spending") -> "Spending":
        cost = self.cost_usd
        if other.cost_usd is not None:
            cost = round((cost or 0) + other.cost_usd, 9)
        return Spending(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cost_usd=cost,
        )

    @property
    def tokens(self) -> int:
        """Those that count against a cap."""
        return self.input_tokens + self.output_tokens


class Worker(Struct, frozen=True, kw_only=True):
    """An agent that intentd starts for one task.

    While it is `queued` or `waiting`, `waits_for` says what for. `reason` explains its latest stop,
    and `said` is what its client said of that. `snapshot` is the git ref that holds the task's
    work, which has changed `files` since `base`. `log` is a path under `workers/` in its runner's
    home. Only its own person gets its latest `activity`.
    """

    worker_id: str
    task_id: str
    client: str
    state: str
    outcome: str | None
    waits_for: str | None
    until: datetime | None
    approval_id: str | None
    reason: str | None
    said: str | None
    project: str | None
    runner_id: str | None
    folder: str | None
    target: str | None
    base: str | None
    snapshot: str | None
    branch: str | None
    files: tuple[str, ...]
    changed_files: int
    usage: Spending
    log: str | None
    activity: tuple[str, ...] = ()
    updated_at: datetime
    event_id: int


class Check(Struct, frozen=True, kw_only=True):
    """`output` is the end of what it printed. So is `on_target`, if it fails there too."""

    command: str
    exit_code: int
    seconds: float = 0
    timed_out: bool = False
    output: str = ""
    on_target: str | None = None

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


class Review(Struct, frozen=True, kw_only=True):
    """Without a `verdict` there was no review, and `text` says why."""

    reviewer: str | None
    client: str | None
    verdict: str | None
    text: str | None


class Change(Struct, frozen=True, kw_only=True):
    """A submission that carries code, from `base` to `commit`, in its latest `round`.

    `waits_for` says what is in its way. `landed` is its commit on the `target`, or on its `branch`.
    """

    stage: str
    round: int
    author: str
    base: str | None
    commit: str | None
    target: str | None
    files: tuple[str, ...]
    changed_files: int
    added: int
    removed: int
    flags: tuple[str, ...]
    checks: tuple[Check, ...]
    is_checked: bool
    reviews: tuple[Review, ...]
    review_task: str | None
    approval_id: str | None
    waits_for: str | None
    landed: str | None
    branch: str | None


class Task(Struct, frozen=True, kw_only=True):
    """`closed_windows` are those whom it waits for, and who must come back before it can move.

    `worker` is its latest, if it is addressed to workers.
    """

    task_id: str
    status: str
    title: str
    text: str | None
    constraints: tuple[str, ...]
    deliverables: tuple[str, ...]
    requester: str
    assignees: tuple[str, ...]
    offered_to: tuple[str, ...]
    declined_by: tuple[str, ...]
    thread_id: str
    project: str | None
    priority: str
    assignment: str
    depends_on: tuple[str, ...]
    follow_up_of: str | None
    lease_seconds: float | None
    stale: bool
    percent: int | float | None
    questions: tuple[Question, ...]
    submissions: tuple[Submission, ...]
    waiting_on: tuple[Obstacle, ...]
    cards: tuple[Card, ...]
    artifacts: tuple[Artifact, ...]
    created_at: datetime
    updated_at: datetime
    event_id: int
    closed_windows: tuple[str, ...] = ()
    worker: Worker | None = None
    change: Change | None = None


class Approval(Struct, frozen=True, kw_only=True):
    """`shown` is what is being decided and `digest` covers it; `text` is the decider's note."""

    approval_id: str
    status: str
    subject: str
    title: str
    shown: dict[str, Any]
    digest: str
    requester: str
    approvers: tuple[str, ...]
    task_id: str | None
    thread_id: str | None
    delegation_id: str | None
    project: str | None
    decided_by: str | None
    decided_by_kind: str | None
    text: str | None
    reason: str | None
    created_at: datetime
    expires_at: datetime | None
    closed_at: datetime | None
    event_id: int
    via: str | None = None
    close_event_id: int | None = None
    questions: tuple[intents.Question, ...] = ()
    answers: tuple[tuple[str, ...], ...] = ()
    # The standing rules that decided it; and while it is pending, those that `--always` would make.
    rules: tuple[str, ...] = ()
    always: tuple[Rule, ...] = ()


class Window(Struct, frozen=True, kw_only=True):
    """`held_by` is the brake on its wakes: `paused`, `limited`, `chain` or `hourly`. It is
    `overdue` when a nudge has had no effect, and has `left_work` when it is closed with work still
    on it.
    """

    participant_id: str
    project: str | None
    unread: int
    held_by: str | None
    overdue: bool
    left_work: bool


class Switches(Struct, frozen=True, kw_only=True):
    all_paused: bool
    paused: list[str]
    away: bool


class Reservation(Struct, frozen=True, kw_only=True):
    event_id: int
    holder: str
    paths: tuple[str, ...]
    project: str | None
    task_id: str | None
    expires_at: datetime | None


class Usage(Struct, frozen=True, kw_only=True):
    participant_id: str
    task_id: str | None
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost_usd: float | None = None


class HookStep(Struct, frozen=True, kw_only=True):
    status: str
    at: datetime
    reason: str | None
    next_run_at: datetime | None
    event_id: int


class Hook(Struct, frozen=True, kw_only=True):
    """`reason` explains the latest step, and `code` is that of a rejection. `history` holds the
    newest steps; the lineage has them all.
    """

    hook_id: str
    status: str
    kind: str
    author: str
    params: dict[str, Any]
    schedule: dict[str, Any]
    timezone: str | None
    next_run_at: datetime | None
    runs: int
    tokens_per_run: int
    reason: str | None
    code: str | None
    hint: str | None
    approval_id: str | None
    awaits_approval: bool
    task_id: str | None
    thread_id: str | None
    project: str | None
    history: list[HookStep]
    event_id: int


class Preview(Struct, frozen=True, kw_only=True):
    """The same moments in UTC and in `timezone`."""

    times: list[datetime]
    local_times: list[datetime]
    timezone: str


class BudgetDay(Struct, frozen=True, kw_only=True):
    day: date
    reserved: int
    spent: int
    left: int


class Budget(Struct, frozen=True, kw_only=True):
    """`days` is today, then each later day on which something is reserved."""

    participant_id: str
    daily_tokens: int
    live_hooks: int
    days: list[BudgetDay]


class Budgets(Struct, frozen=True, kw_only=True):
    now: datetime
    timezone: str
    items: list[Budget]


class Status(Struct, frozen=True, kw_only=True):
    """Who is here, what each holds, and what waits for the reader.

    `truncated` names the lists that have more than is shown.
    """

    me: Participant
    unread: int
    participants: list[Participant]
    held: list[Task]
    requested: list[Task]
    offers: list[Task]
    questions: list[Question]
    approvals: list[Approval]
    hooks: list[Hook]
    windows: list[Window]
    reservations: list[Reservation]
    all_paused: bool
    away: bool
    truncated: list[str]
    failed_runs: list[FailedRun] = field(default_factory=list)


class Diagnosis(Struct, frozen=True, kw_only=True):
    """It is `stuck` when it will not move until someone does something."""

    id: str
    stuck: bool
    sentence: str


class ConsoleLink(Struct, frozen=True, kw_only=True):
    """`path` goes after the broker's URL. It works once, until `expires_at`."""

    path: str
    expires_at: datetime


class Redaction(Struct, frozen=True):
    event_id: int
    redacted_by_event: int
