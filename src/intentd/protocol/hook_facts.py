"""The events of hooks. Every moment and day is written out, so that folding the log needs neither
the zone database nor the settings of the time.
"""

from datetime import date, datetime

from msgspec import Struct, field

from intentd.protocol.facts import Facts, Told
from intentd.protocol.hooks import Missed
from intentd.protocol.intents import Addressees, Assignment


class Condition(Struct, frozen=True, kw_only=True, omit_defaults=True):
    task_id: str | None = None
    approval_id: str | None = None
    status: str | None = None
    idle: str | None = None
    seconds: float | None = None
    thread_ended: str | None = None
    signal: str | None = None
    project: str | None = None


def signal_key(name: str, project: str | None) -> str:
    return f"signal:{name}:{(project or '').casefold()}"


class SignalText(Struct, frozen=True):
    """A signal that came with a text."""

    event_id: int
    sender: str


class Timing(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An admitted schedule. For `cron`, `until` is its last run, and `max_runs` and `ends_at` are
    the limits that were asked for, which a move keeps. Without `until`, it has no end date.
    """

    timezone: str
    at: datetime | None = None
    cron: str | None = None
    when: Condition | None = None
    until: datetime | None = None
    max_runs: int | None = None
    ends_at: datetime | None = None
    not_before: datetime | None = None
    missed: Missed = "fire_once"

    @property
    def signal(self) -> str | None:
        return self.when.signal if self.when else None

    @property
    def watches(self) -> str | None:
        when = self.when
        if when and when.signal:
            return signal_key(when.signal, when.project)
        return (when.task_id or when.approval_id or when.thread_ended) if when else None


class TaskOrder(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The params of a `request_task` hook that rules read."""

    to: Addressees
    assignment: Assignment | None = None
    depends_on: tuple[str, ...] = ()
    follow_up_of: str | None = None
    lease_seconds: float | None = None
    tokens: int | None = None
    here: bool = False


class CallOrder(Struct, frozen=True, kw_only=True):
    """The params of a `call_tool` hook that rules read, and the descriptor that it was made for."""

    provider_id: str
    tool: str
    descriptor_hash: str


class HookScheduled(Facts, frozen=True, kw_only=True):
    """A hook was admitted, or else its `rejection` says why not."""

    KIND = "schedule_hook"
    kind: str
    schedule: Timing | None = None
    next_run_at: datetime | None = None
    target: str | None = None
    task: TaskOrder | None = None
    call: CallOrder | None = None
    tokens_per_run: int = 0
    reserved_runs: dict[date, int] = field(default_factory=dict)
    payer: str | None = None  # if the runs are not reserved from the author's own budget

    @staticmethod
    def headline(it: Told) -> str:
        if "rejection" in it:
            return "{hook} from {who} is rejected, {rejection:refusal}"
        target = "[ {target}]" if it.get("target") != it["who"] else ""
        cost = ", {tokens_per_run} tokens a run" if it.get("reserved_runs") else ""
        return "{who} schedules {hook} ({kind}" + target + cost + "): {schedule:timing}"


class HookRescheduled(Facts, frozen=True, kw_only=True):
    """A hook was moved. With a `rejection` it stays as it was."""

    KIND = "reschedule_hook"
    previous_run_at: datetime | None = None
    call: CallOrder | None = None
    schedule: Timing | None = None
    next_run_at: datetime | None = None
    tokens_per_run: int = 0
    reserved_runs: dict[date, int] = field(default_factory=dict)
    payer: str | None = None  # if the runs are not reserved from the author's own budget

    @staticmethod
    def headline(it: Told) -> str:
        if "rejection" in it:
            return "{who} is refused a move of {hook}, {rejection:refusal}"
        return "{who} reschedules {hook}[ from {previous_run_at:moment}] to {schedule:timing}"


class SignalSent(Facts, frozen=True, kw_only=True):
    """A signal, for which these `hooks` were waiting."""

    KIND = "send_signal"
    HEADLINE = "{who} signals {name}[ in {project}][, for {hooks}]"
    IS_NEWS = True
    name: str
    hooks: tuple[str, ...] = ()
    has_text: bool = False


class HookTriggered(Facts, frozen=True, kw_only=True):
    """A hook's condition came true."""

    KIND = "hook_triggered"
    HEADLINE = "{hook} is due: {reason}"
    reason: str
    next_run_at: datetime


class HookFired(Facts, frozen=True, kw_only=True):
    """A run. The body repeats the hook's `params`; it stands for `missed_runs` others too."""

    KIND = "hook_fired"
    kind: str
    author: str
    due_at: datetime
    late: bool
    missed_runs: int = 0
    next_run_at: datetime | None = None
    ack_by: datetime | None = None
    charged_day: date | None = None
    signal_texts: tuple[SignalText, ...] = ()
    released_runs: dict[date, int] = field(default_factory=dict)

    @staticmethod
    def headline(it: Told) -> str:
        line = "{hook} fires: {kind} by {author}[ for {to}]" + " in {where}" * bool(it["thread"])
        late = ", late (due {due_at:moment})" if it["late"] else ""
        return line + late + "[, and for {missed_runs} missed]"


class HookSkipped(Facts, frozen=True, kw_only=True):
    """Due times passed while the broker was down, and the hook says to skip them."""

    KIND = "hook_skipped"
    HEADLINE = "{hook} skips {missed_runs} missed run(s)"
    due_at: datetime
    missed_runs: int
    next_run_at: datetime | None = None
    released_runs: dict[date, int] = field(default_factory=dict)


class HookRearmed(Facts, frozen=True, kw_only=True):
    """A recurring hook's run is over, and it is pending again."""

    KIND = "hook_rearmed"
    HEADLINE = "{hook} is pending again: {reason}"
    IS_NEWS = True  # it has recipients only after a failed run
    reason: str
    failed: bool = False


class HookRewound(Facts, frozen=True, kw_only=True):
    """The clock was ahead and has been put right, so the hook gets back the runs that are still to
    come. What was charged to later days is charged to `today`.
    """

    KIND = "hook_rewound"
    HEADLINE = "{hook} is pending again: {reason}"
    reason: str
    schedule: Timing
    next_run_at: datetime | None = None
    today: date
    reserved_runs: dict[date, int] = field(default_factory=dict)


class HookCompleted(Facts, frozen=True, kw_only=True):
    """A hook's last run is over."""

    KIND = "hook_completed"
    HEADLINE = "{hook} is completed: {reason}"
    reason: str


class HookFailed(Facts, frozen=True, kw_only=True):
    """A hook's run could not be made, or nobody acked it."""

    KIND = "hook_failed"
    HEADLINE = "{hook} has failed: {reason}"
    IS_NEWS = True
    reason: str


class HookCancelled(Facts, frozen=True, kw_only=True):
    """The broker cancelled a hook that can no longer run."""

    KIND = "hook_cancelled"
    HEADLINE = "{hook} is cancelled: {reason}"
    reason: str


class HookWithdrawn(HookCancelled, frozen=True, kw_only=True):
    """Its author or the owner cancelled a hook."""

    KIND = "cancel_hook"
    HEADLINE = "{who} cancels {hook}"
