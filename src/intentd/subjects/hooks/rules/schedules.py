"""From a schedule as it was sent to exact moments."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import to_builtins
from msgspec.structs import asdict

from intentd.protocol.decoding import validate
from intentd.protocol.hook_facts import Condition, Timing
from intentd.protocol.hooks import Missed, Schedule
from intentd.protocol.problems import Refusal
from intentd.settings import HookSettings
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules.cron import Cron
from intentd.zones import moment_of, zone_named

_TRIGGERS = ("at", "after_seconds", "cron", "when")
_ENDS = ("until", "for_seconds", "max_runs")
_PREVIEW_SPAN = timedelta(days=50 * 366)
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
    if schedule.max_runs and not schedule.cron:
        raise ValueError("`max_runs` goes only with `cron`")
    if schedule.until and schedule.for_seconds:
        raise ValueError("The schedule has both `until` and `for_seconds`")
    if (schedule.until or schedule.for_seconds) and not (schedule.cron or schedule.when):
        raise ValueError("`until` and `for_seconds` go only with `cron` or `when`")
    return schedule, zone_named(schedule.timezone) if schedule.timezone else default_zone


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
    given: Any, now: datetime, settings: HookSettings, missed: Missed | None
) -> tuple[Timing, datetime | None]:
    """The schedule in exact terms, and its first run unless a condition decides that."""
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
            return Timing(at=at, **common), at
        cron = Cron(schedule.cron, zone) if schedule.cron else None
        until = _end(schedule, zone, now)
        if not (until or schedule.max_runs):
            ends = "`until` or `max_runs`" if cron else "`until`"
            raise invalid_schedule("The schedule has no end", f"Add {ends}.")
    ends_in_time = until is not None and until <= horizon
    if cron is None:
        assert schedule.when
        if not ends_in_time:
            raise too_far
        return Timing(when=Condition(**asdict(schedule.when)), until=until, **common), None
    count, last = cron.last(now, min(until or horizon, horizon), schedule.max_runs)
    if not ends_in_time and count != schedule.max_runs:
        raise too_far
    if last is None:
        raise invalid_schedule("`cron` has no run before `until`", "Choose a later `until`.")
    timing = Timing(cron=cron.line, until=last, max_runs=schedule.max_runs, ends_at=until, **common)
    return timing, next(cron.runs(now, last))


def runs_left(hook: Hook) -> int | None:
    """None if only a date ends it. A schedule stored without its limits keeps its count."""
    timing, first = hook.timing, hook.next_run_at
    if timing is None or timing.until is None or (cron := cron_of(timing)) is None:
        return None
    if timing.max_runs:
        return timing.max_runs - hook.due_times_used
    if timing.ends_at:
        return None
    return 1 + cron.last(first, timing.until)[0] if first else 0


def amended(hook: Hook, given: Any) -> Any:
    """The schedule of a move: what it leaves out stays as it is. A new end replaces the old."""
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
    if whole.keys() & {"cron", "when"} and not changes.keys() & _ENDS:
        left = runs_left(hook) if "cron" in whole else None
        if left == 0:
            raise invalid_schedule(f"{hook.hook_id} has no runs left", "Add `max_runs` or `until`.")
        until = timing.ends_at or (None if left else timing.until)
        whole |= {"max_runs": left, "until": until}
    return to_builtins(whole)


def preview(
    given: Any, start: datetime, count: int, settings: HookSettings
) -> tuple[list[datetime], ZoneInfo]:
    """A condition has no times to show."""
    with _refusing():
        schedule, zone = _read(given, settings.zone)
        if not schedule.cron:
            at = _single_run(schedule, zone, start.astimezone(UTC))
            return [at.astimezone(zone).astimezone(UTC)] if at else [], zone
        until = min(filter(None, (start + _PREVIEW_SPAN, _end(schedule, zone, start))))
        runs = Cron(schedule.cron, zone).runs(start, until)
        return list(islice(runs, min(count, schedule.max_runs or count))), zone


def cron_of(timing: Timing) -> Cron | None:
    return Cron(timing.cron, zone_named(timing.timezone)) if timing.cron else None
