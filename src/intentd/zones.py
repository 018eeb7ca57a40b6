"""Time zones by name, and local times across clock changes."""

import logging
import os
import re
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from intentd.protocol.names import nearest

_SECOND = timedelta(seconds=1)


@cache
def _names() -> dict[str, str]:
    listed = (files("tzdata") / "zones").read_text(encoding="ascii").split()
    return {name.casefold(): name for name in listed}


def zone_named(typed: str) -> ZoneInfo:
    """Only listed names are opened, so `typed` never reaches the file system."""
    key = typed.strip().casefold().replace(" ", "_")
    if key in _names():
        return ZoneInfo(_names()[key])
    cities = {each.rpartition("/")[2]: name for each, name in _names().items()}
    near = nearest(key[:60].rpartition("/")[2], cities)
    example = f"did you mean {cities[near]}?" if near else "use a name such as Europe/Paris"
    raise ValueError(f"{typed[:60]!r} is not a time zone; {example}")


@cache
def machine_zone() -> ZoneInfo:
    try:
        return zone_named(_local_name())
    except (ValueError, LookupError) as error:
        logging.getLogger(__name__).warning(
            "Using UTC, as the local zone (see TZ) has no name: %s", error
        )
        return ZoneInfo("UTC")


def _local_name() -> str:
    """tzlocal passes over a TZ that is no name or file, though the clock goes by it."""
    setting = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    if setting.startswith("/"):
        import tzlocal

        return tzlocal.get_localzone_name() or "UTC"
    if not setting or setting.casefold() in _names():
        return setting or "UTC"
    return _name_of_rule(setting) or setting.removeprefix("posix/")


def _name_of_rule(rule: str) -> str | None:
    """Schedules store a zone's name, so a POSIX rule such as JST-9 needs a zone that follows it."""
    if whole_hours := re.fullmatch(r"(?:[A-Za-z]{3,}|<[^>]+>)([+-]?\d\d?)(?::00)*", rule):
        return f"Etc/GMT{int(whole_hours[1]):+d}"
    # The last line of a zone's file is its present rule.
    folder, last_line = files("tzdata") / "zoneinfo", b"\n%b\n" % os.fsencode(rule)
    following = (n for n in _names().values() if (folder / n).read_bytes().endswith(last_line))
    return next(following, None)


def moment_of(local: datetime, zone: ZoneInfo) -> datetime:
    """In UTC. A time that occurs twice is its first; a skipped one, the first valid one after."""
    moment = local.replace(tzinfo=zone, fold=0).astimezone(UTC)
    if moment.astimezone(zone).replace(tzinfo=None) == local:
        return moment
    # The clocks changed between the readings of `local` by the new offset and by the old.
    after = moment.replace(microsecond=0)
    before = local.replace(tzinfo=zone, fold=1, microsecond=0).astimezone(UTC)
    while after - before > _SECOND:
        middle = before + (after - before) // _SECOND // 2 * _SECOND
        if middle.astimezone(zone).replace(tzinfo=None) > local:
            after = middle
        else:
            before = middle
    return after
