"""A hook's schedule in the reader's own time, and the move that its form asks for."""

import re
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from intentd.console.visit import Visit
from intentd.protocol.decoding import validate
from intentd.protocol.hook_facts import Timing
from intentd.protocol.problems import invalid
from intentd.subjects.hooks.rules.schedules import cron_of
from intentd.zones import moment_of

DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_AT_ONE_TIME = re.compile(r"[0-9]+ [0-9]+ \* \* [^#Ll]+")


class Weekly(NamedTuple):
    """Runs at one time of day, on some of the `DAYS`."""

    time: str
    days: tuple[str, ...]

    def __str__(self) -> str:
        usual = {DAYS: "day", DAYS[:5]: "weekday"}
        return f"every {usual.get(self.days) or ', '.join(self.days)} at {self.time}"


def weekly(timing: Timing, now: datetime, zone: ZoneInfo) -> Weekly | None:
    """As the coming week has it in `zone`, where the days may be others than in the hook's own."""
    cron = cron_of(timing)
    if cron is None or not _AT_ONE_TIME.fullmatch(cron.line):
        return None
    runs = [each.astimezone(zone) for each in cron.runs(now, now + timedelta(days=8))]
    weekdays = sorted({each.weekday() for each in runs})
    return Weekly(f"{runs[0]:%H:%M}", tuple(DAYS[each] for each in weekdays))


def changes(visit: Visit) -> dict[str, Any]:
    """The form also sends what each field showed, as `was_NAME`. What is left out is kept."""
    fields = {**visit.fields, "days": " ".join(visit.given(*DAYS)) or None}

    def changed(name: str) -> bool:
        return fields.get(name) != fields.get(f"was_{name}")

    schedule: dict[str, Any] = visit.given(*filter(changed, ("at", "cron")))
    if changed("time") or changed("days"):
        if schedule:
            raise invalid("Both the time and the cron line were changed.", "Change only one.")
        schedule["cron"] = _cron_line(visit)
    if "at" in schedule or "cron" in schedule:
        is_own_line = "cron" in schedule and changed("cron")
        schedule |= {} if is_own_line else {"timezone": visit.zone.key}
    if "at" not in schedule and (changed("until") or changed("max_runs")):
        # A new end replaces the old, so both of its parts are sent. The field lacks the seconds.
        if until := fields.get("until" if changed("until") else "exact_until"):
            schedule["until"] = _with_offset(until, visit.zone)
        if runs := fields.get("max_runs"):
            schedule["max_runs"] = validate(runs, int, at=".max_runs", from_text=True)
        if not (until or runs):
            raise invalid("A move cannot take away a hook's end.", "Fill in when it ends.")
    return schedule


def _cron_line(visit: Visit) -> str:
    try:
        at = time.fromisoformat(visit.fields.get("time", "").zfill(5))
    except ValueError:
        raise invalid(
            "The time of day is missing, or is not one.", "Give one like 09:30."
        ) from None
    if not (days := list(visit.given(*DAYS))):
        raise invalid("No day is chosen.", "Choose at least one.")
    return f"{at.minute} {at.hour} * * {'*' if len(days) == len(DAYS) else ','.join(days)}"


def _with_offset(typed: str, zone: ZoneInfo) -> str:
    """The hook may keep another zone than the reader's. A date means the end of that day."""
    try:
        if len(typed) <= len("YYYY-MM-DD"):
            given = datetime.combine(date.fromisoformat(typed), time(23, 59, 59))
        else:
            given = datetime.fromisoformat(typed)
        return (given if given.tzinfo else moment_of(given, zone)).isoformat()
    except (ValueError, OverflowError):
        raise invalid(f"The end is {typed[:40]!r}.", "Give a date such as 2027-01-05.") from None
