"""Hooks, and the budgets that pay for them."""

from datetime import date, datetime

from msgspec import field

from intentd.protocol.hook_facts import CallOrder, SignalText, TaskOrder, Timing
from intentd.protocol.hooks import HookStatus
from intentd.protocol.intents import Priority
from intentd.protocol.taint import Taint
from intentd.store.records import Record
from intentd.store.views import view


class Run(Record, frozen=True):
    """What a hook last put in agents' inboxes."""

    event_id: int
    readers: tuple[str, ...]


@view(
    "hooks",
    key="hook_id TEXT",
    columns="event_id INTEGER, status TEXT, live INTEGER, kind TEXT, author TEXT, target TEXT, "
    "project TEXT, task_id TEXT, thread_id TEXT, watches TEXT, awaits_ack_of TEXT, "
    "failed_event_id INTEGER",
    numbered=True,
    indexes=(
        "(status, event_id)",
        "(author, live, event_id)",
        "(target, event_id) WHERE live = 1",
        "(task_id) WHERE task_id IS NOT NULL",
        "(watches) WHERE watches IS NOT NULL",
        "(awaits_ack_of) WHERE awaits_ack_of IS NOT NULL",
        "(failed_event_id) WHERE failed_event_id IS NOT NULL",
    ),
)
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
    # What has come since its last run, if it waits for a signal.
    is_signalled: bool = False
    signal_texts: tuple[SignalText, ...] = ()
    last_run_at: datetime | None = None  # kept only for a signal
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
    def goes_on(self) -> bool:
        """Whether another run may follow the one that it has just made."""
        timing = self.timing
        if timing and timing.signal:
            return timing.max_runs is None or self.due_times_used < timing.max_runs
        return self.next_run_at is not None

    @property
    def starts_workers(self) -> bool:
        return bool(self.order and self.order.to.workers)

    @property
    def awaits_approval(self) -> bool:
        return self.live and self.needs_approval and not self.approved

    @property
    def watches(self) -> str | None:
        """The task, approval, thread or signal whose events may decide its condition."""
        timing = self.timing
        is_waiting = timing and self.live and (timing.signal or not self.triggered)
        return timing.watches if timing and is_waiting else None

    @property
    def awaits_ack_of(self) -> str | None:
        return self.target if self.status == "running" else None


@view("live_hooks", key="author TEXT", columns="count INTEGER")
class LiveHooks(Record, frozen=True):
    author: str
    count: int


@view("follow_up_chains", key="author TEXT, scope TEXT")
class FollowUpChain(Record, frozen=True):
    """When an agent's follow-ups in one scope last ran."""

    author: str
    scope: str
    last_run_at: datetime


@view("budget_days", key="agent TEXT, day TEXT", columns="reserved INTEGER, spent INTEGER")
class BudgetDay(Record, frozen=True):
    agent: str
    day: str
    reserved: int
    spent: int


@view("unbilled_runs", key="participant TEXT")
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
