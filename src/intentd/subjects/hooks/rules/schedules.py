"""When a hook runs: its schedule turned into exact moments, or the condition that it waits for."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from typing import Any, NamedTuple, get_args
from zoneinfo import ZoneInfo

from msgspec import to_builtins
from msgspec.structs import asdict, replace

from intentd.kernel import routing
from intentd.kernel.records import Participant
from intentd.kernel.rights import sees_participant
from intentd.kernel.world import State
from intentd.protocol import hook_facts as h
from intentd.protocol.decoding import validate
from intentd.protocol.hooks import Missed, Schedule
from intentd.protocol.problems import Refusal
from intentd.protocol.requests import TaskStatus
from intentd.settings import HookSettings
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import sees_approval
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules.cron import Cron
from intentd.subjects.messages.records import Thread
from intentd.subjects.messages.rules import sees_thread
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import sees_task, thread_has_ended
from intentd.zones import moment_of, zone_named

_TRIGGERS = ("at", "after_seconds", "cron", "when")
_ENDS = ("until", "for_seconds", "max_runs")
# How far ahead a line without an end is searched for its next runs.
_LONGEST_SEARCH = timedelta(days=50 * 366)
_FORMS = (
    'Give one of {"after_seconds": N}, {"at": "YYYY-MM-DDTHH:MM", "timezone"}, '
    '{"cron", "timezone", "until" or "max_runs"} or {"when": {...}, "until"}.'
)


def invalid_schedule(detail: str, hint: str = _FORMS) -> Refusal:
    return Refusal(
        "invalid_schedule", detail.rstrip(".") + ("" if detail.endswith("?") else "."), hint
    )


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise invalid_schedule(str(error)) from None
    except OverflowError:
        raise invalid_schedule("The schedule reaches beyond the calendar") from None


def _read(given: Any, default_zone: ZoneInfo) -> tuple[Schedule, ZoneInfo]:
    try:
        schedule = validate(given, Schedule, at=".schedule")
    except Refusal as refusal:
        raise invalid_schedule(refusal.detail) from None
    triggers = [name for name in _TRIGGERS if getattr(schedule, name) is not None]
    if len(triggers) != 1:
        raise ValueError(f"The schedule has {' and '.join(triggers) or 'no trigger'}, not just one")
    if schedule.max_runs and not _recurs(schedule):
        raise ValueError("`max_runs` goes only with `cron` or a signal")
    if schedule.until and schedule.for_seconds:
        raise ValueError("The schedule has both `until` and `for_seconds`")
    if (schedule.until or schedule.for_seconds) and not (schedule.cron or schedule.when):
        raise ValueError("`until` and `for_seconds` go only with `cron` or `when`")
    return schedule, zone_named(schedule.timezone) if schedule.timezone else default_zone


def _recurs(schedule: Schedule) -> bool:
    return bool(schedule.cron or (schedule.when and schedule.when.signal))


def _moment(name: str, typed: str, zone: ZoneInfo) -> datetime:
    text = typed.strip().upper()
    try:
        if len(text) > len("YYYY-MM-DD"):
            given = datetime.fromisoformat(text)
        elif name == "until":
            given = datetime.combine(date.fromisoformat(text), time(23, 59, 59))
        else:
            raise ValueError
    except ValueError:
        raise ValueError(
            f"`{name}` is {typed[:40]!r}, not a time such as 2027-01-05T08:00"
        ) from None
    return given.astimezone(UTC) if given.tzinfo else moment_of(given, zone)


def _future(name: str, typed: str, zone: ZoneInfo, now: datetime) -> datetime:
    moment = _moment(name, typed, zone)
    if moment <= now:
        raise invalid_schedule(
            f"`{name}` is in the past",
            f"It is now {now.astimezone(zone):%Y-%m-%dT%H:%M:%S} in {zone.key}; choose later.",
        )
    return moment


def _single_run(schedule: Schedule, zone: ZoneInfo, now: datetime) -> datetime | None:
    if schedule.after_seconds:
        return now + timedelta(seconds=schedule.after_seconds)
    return _future("at", schedule.at, zone, now) if schedule.at else None


def _end(schedule: Schedule, zone: ZoneInfo, now: datetime) -> datetime | None:
    if schedule.for_seconds:
        return now + timedelta(seconds=schedule.for_seconds)
    return _future("until", schedule.until, zone, now) if schedule.until else None


def resolve(
    given: Any,
    now: datetime,
    settings: HookSettings,
    missed: Missed | None,
    *,
    may_be_endless: bool = False,
) -> tuple[h.Timing, datetime | None]:
    """The schedule in exact terms, and its first run unless a condition decides that.

    An agent's runs are paid for in advance, so only a human's hook `may_be_endless`.
    """
    horizon = now + timedelta(days=settings.horizon_days)
    too_far = invalid_schedule(
        f"The schedule reaches beyond the horizon of {settings.horizon_days} days",
        f"End it by {horizon:%Y-%m-%d}, and schedule the rest nearer the time.",
    )
    with _refusing():
        schedule, zone = _read(given, settings.zone)
        common: dict[str, Any] = {
            "timezone": zone.key,
            "missed": schedule.missed or missed or "fire_once",
        }
        if (schedule.after_seconds or 0) > (horizon - now).total_seconds():
            raise too_far
        if at := _single_run(schedule, zone, now):
            if at > horizon:
                raise too_far
            return h.Timing(at=at, **common), at
        cron = Cron(schedule.cron, zone) if schedule.cron else None
        until = _end(schedule, zone, now)
        has_end = until or (cron and schedule.max_runs)
        if not has_end and not (may_be_endless and _recurs(schedule)):
            ends = "`until` or `max_runs`" if cron else "`until`"
            raise invalid_schedule("The schedule has no end", f"Add {ends}.")
    ends_in_time = until is not None and until <= horizon
    if cron is None:
        assert schedule.when
        if until and not ends_in_time:
            raise too_far
        when, runs = h.Condition(**asdict(schedule.when)), schedule.max_runs
        if when.signal and not may_be_endless:
            runs = runs or 1
        return h.Timing(when=when, until=until, max_runs=runs, **common), None
    if not has_end:
        if (first := next(cron.runs(now, horizon), None)) is None:
            raise too_far
        return h.Timing(cron=cron.line, **common), first
    count, last = cron.last(now, min(until or horizon, horizon), schedule.max_runs)
    if not ends_in_time and count != schedule.max_runs:
        raise too_far
    if last is None:
        raise invalid_schedule("`cron` has no run before `until`", "Choose a later `until`.")
    timing = h.Timing(
        cron=cron.line, until=last, max_runs=schedule.max_runs, ends_at=until, **common
    )
    return timing, next(cron.runs(now, last))


def end_of(timing: h.Timing, now: datetime) -> datetime:
    return timing.until or now + _LONGEST_SEARCH


def runs_left(hook: Hook) -> int | None:
    """None if no count ends the hook. If a limit was not stored, its due times are counted."""
    timing, first = hook.timing, hook.next_run_at
    if timing and timing.signal and timing.max_runs:
        return timing.max_runs - hook.due_times_used
    if timing is None or timing.until is None or (cron := cron_of(timing)) is None:
        return None
    if timing.max_runs:
        return timing.max_runs - hook.due_times_used
    if timing.ends_at:
        return None
    return 1 + cron.last(first, timing.until)[0] if first else 0


def amended(hook: Hook, given: Any) -> Any:
    """Fill in what a move leaves out from the hook's schedule. A new end replaces every old one."""
    timing = hook.timing
    assert timing
    if not isinstance(given, dict):
        return given
    changes = {name: value for name, value in given.items() if value is not None}
    if not changes:
        return given
    trigger = {"at": timing.at, "cron": timing.cron, "when": timing.when}
    whole = {"timezone": timing.timezone} | changes
    if not changes.keys() & _TRIGGERS:
        whole |= {name: value for name, value in trigger.items() if value}
    whole = to_builtins(whole)
    if (
        timing.when
        and timing.signal
        and isinstance(when := whole.get("when"), dict)
        and when.get("signal")
    ):
        return _with_signals_ends(
            hook, timing, whole | {"when": {"project": timing.when.project} | when}
        )
    if whole.keys() & {"cron", "when"} and not changes.keys() & _ENDS:
        left = runs_left(hook) if "cron" in whole else None
        if left == 0:
            raise invalid_schedule(f"{hook.hook_id} has no runs left", "Add `max_runs` or `until`.")
        until = timing.ends_at or (None if left else timing.until)
        whole |= {"max_runs": left, "until": until}
    return to_builtins(whole)


def _with_signals_ends(hook: Hook, timing: h.Timing, whole: dict[str, Any]) -> Any:
    """A count does not stand in for a date here, so each is kept unless it is named."""
    ends: dict[str, Any] = {"max_runs": runs_left(hook)}
    if "for_seconds" not in whole:
        ends["until"] = timing.until
    if ends["max_runs"] == 0 and "max_runs" not in whole:
        raise invalid_schedule(f"{hook.hook_id} has no runs left", "Add `max_runs`.")
    return to_builtins(ends | whole)


def preview(
    given: Any, start: datetime, count: int, settings: HookSettings
) -> tuple[list[datetime], ZoneInfo]:
    """The first `count` runs after `start`. A schedule with a condition gives none."""
    with _refusing():
        schedule, zone = _read(given, settings.zone)
        if not schedule.cron:
            at = _single_run(schedule, zone, start.astimezone(UTC))
            return [at.astimezone(zone).astimezone(UTC)] if at else [], zone
        until = min(filter(None, (start + _LONGEST_SEARCH, _end(schedule, zone, start))))
        runs = Cron(schedule.cron, zone).runs(start, until)
        return list(islice(runs, min(count, schedule.max_runs or count))), zone


def cron_of(timing: h.Timing) -> Cron | None:
    return Cron(timing.cron, zone_named(timing.timezone)) if timing.cron else None


# Conditions: whether what a hook waits for has happened, or never can.

_DECIDED = ("approved", "rejected")
_APPROVAL_ENDS = (*_DECIDED, "expired", "cancelled")
_WHEN_FORMS = (
    '`when` is one of {"task_id", "status"}, {"approval_id"}, {"idle": NAME, "seconds"}, '
    '{"thread_ended": ID} or {"signal": NAME}.'
)


class Outcome(NamedTuple):
    met: bool
    reason: str


def checked_condition(state: State, author: Participant, when: h.Condition) -> h.Condition:
    """The condition with its defaults, if it is well formed, the author's to see, and possible."""
    named = (when.task_id, when.approval_id, when.idle, when.thread_ended, when.signal)
    subjects, has_stray_project = [each for each in named if each], when.project and not when.signal
    if len(subjects) != 1 or bool(when.idle) != bool(when.seconds) or has_stray_project:
        raise invalid_schedule("`when` does not hold exactly one whole condition", _WHEN_FORMS)
    statuses = get_args(TaskStatus) if when.task_id else _APPROVAL_ENDS if when.approval_id else ()
    if when.status and when.status not in statuses:
        hint = f"It is one of: {', '.join(statuses)}." if statuses else _WHEN_FORMS
        raise invalid_schedule(f"`when.status` cannot be {when.status!r} here", hint)
    if when.signal:
        return replace(when, project=signal_project(state, author, when.project))
    visible = _visible(state, author, when)
    if visible is None:
        raise invalid_schedule(f"`when` names {subjects[0]}, which does not exist", "Check the id.")
    if not visible:
        raise Refusal(
            "not_permitted",
            f"{subjects[0]} is not yours to see.",
            "Wait on something in your own project.",
        )
    if when.task_id and not when.status:
        when = replace(when, status="completed")
    outcome = outcome_of(state, when)
    if outcome and not outcome.met:
        raise invalid_schedule(f"`when` cannot come true: {outcome.reason}", "Do without the hook.")
    return when


def signal_project(state: State, who: Participant, typed: str | None) -> str | None:
    """The project in which `who` sends a signal, or waits for one."""
    named = routing.known_project(state, typed)
    if who.project and named not in (None, who.project):
        detail = f"Your signals are those of {who.project}."
        raise Refusal("not_permitted", detail, "Leave out `project`.")
    routing.require_within(who, who.project or named)
    return who.project or named


def _visible(state: State, author: Participant, when: h.Condition) -> bool | None:
    if when.task_id and (task := state.get(Task, when.task_id)):
        return sees_task(author, task)
    if when.approval_id and (approval := state.get(Approval, when.approval_id)):
        return sees_approval(state, author, approval)
    if when.thread_ended and (thread := state.get(Thread, when.thread_ended)):
        return sees_thread(author, thread)
    if when.idle and (other := state.roster().get(when.idle)):
        return sees_participant(author, other)
    return None


def outcome_of(state: State, when: h.Condition) -> Outcome | None:
    """None while the condition is undecided. Idleness is not in the log, so a timer judges it."""
    if when.task_id:
        task = state.require(Task, when.task_id)
        if task.status == when.status or task.is_final:
            return Outcome(task.status == when.status, f"{task.task_id} is {task.status}")
    elif when.approval_id:
        approval = state.require(Approval, when.approval_id)
        if approval.status != "pending":
            wanted = (when.status,) if when.status else _DECIDED
            return Outcome(approval.status in wanted, f"{when.approval_id} is {approval.status}")
    elif when.thread_ended and thread_has_ended(state, state.require(Thread, when.thread_ended)):
        return Outcome(True, f"{when.thread_ended} has ended")
    return None


def awaits_end_of(timing: h.Timing | None, task: Task) -> bool:
    """Such a hook must outlive its task, since the task's end is what makes it fire."""
    when = timing.when if timing else None
    return when is not None and (
        when.thread_ended == task.thread_id
        or (when.task_id == task.task_id and when.status == task.status)
    )
