"""The options that say when, turned into the typed schedule that goes on the wire."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import click

from intentd.cli import parameters as p
from intentd.cli.loose_times import parse_moment
from intentd.protocol.names import new_name
from intentd.protocol.views import Hook
from intentd.zones import machine_zone, zone_named

_WHEN_FORMS = (
    "t-1 (completed), t-1:submitted, a-2 (decided), th-3 (ended), idle:NAME:10m or signal:NAME"
)


def _condition(typed: str) -> dict[str, Any]:
    subject, *rest = (part.strip() for part in typed.strip().lower().split(":"))
    key = {"t": "task_id", "a": "approval_id", "th": "thread_ended"}.get(subject.partition("-")[0])
    if subject == "idle" and len(rest) == 2:
        return {"idle": rest[0], "seconds": p.parse_duration(rest[1])}
    if subject == "signal" and len(rest) == 1:
        return {"signal": new_name(rest[0])}
    if key and len(rest) <= (key != "thread_ended"):
        return {key: subject} | ({"status": rest[0]} if rest else {})
    raise ValueError(f"{typed!r} is not one of {_WHEN_FORMS}.")


_OPTIONS = (
    click.option("--in", "after_seconds", type=p.DURATION, help="From now: 2h, 90m."),
    click.option("--at", metavar="TIME", help='"tomorrow 9:00", "friday 2pm", 2027-01-05T08:00.'),
    click.option("--cron", metavar="LINE", help='"0 6 * * 1-5". An agent\'s needs an end.'),
    click.option("--when", type=p.Typed("condition", _condition), help=f"{_WHEN_FORMS}."),
    click.option("--until", metavar="TIME", help="The end of --cron or --when."),
    click.option("--max-runs", type=click.IntRange(min=1), help="For --cron or a signal."),
    click.option("--timezone", "--tz", type=p.Typed("zone", zone_named), help="Default: yours."),
    click.option("--missed", type=p.Choice(["fire_once", "skip"]), help="If the broker was down."),
)
_TRIGGERS = ("after_seconds", "at", "cron", "when")
_NAMES = (*_TRIGGERS, "until", "max_runs", "timezone", "missed")


def schedule_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def take_schedule(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the schedule's options from `options`."""
    if sum(options[name] is not None for name in _TRIGGERS) != 1:
        raise click.UsageError("Say when, with exactly one of --in, --at, --cron and --when.")
    return _take(options, machine_zone())


def take_changes(options: dict[str, Any], hook: Hook) -> dict[str, Any]:
    """The same for a move. A recurring hook's line and its end stay in the hook's own zone."""
    if all(options[name] is None for name in _NAMES):
        raise click.UsageError("Say what changes, with --in, --at, --cron, --when or their ends.")
    recurs = "cron" in hook.schedule and not any(options[n] for n in _TRIGGERS if n != "cron")
    return _take(options, zone_named(hook.schedule["timezone"]) if recurs else machine_zone())


def _take(options: dict[str, Any], default_zone: ZoneInfo) -> dict[str, Any]:
    given = {name: value for name in _NAMES if (value := options.pop(name)) is not None}
    zone = given.get("timezone") or default_zone
    for name in given.keys() & {"at", "until"}:
        try:
            moment = parse_moment(given[name], datetime.now(UTC), zone, day_end=name == "until")
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint=f"--{name}") from None
        given[name] = moment.isoformat()
    return given | {"timezone": zone.key}
