"""Time zones by name or by POSIX rule, and local times across clock changes."""

import io
import logging
import os
import re
import struct
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from zoneinfo import ZoneInfo

from intentd.protocol.names import nearest

_SECOND = timedelta(seconds=1)
_ABBREVIATION = r"(?:[A-Za-z]{3,}|<[A-Za-z0-9+-]+>)"
_OFFSET = r"[+-]?[0-9]{1,2}(?::[0-9]{1,2}){0,2}"
_RULE = re.compile(
    rf"(?P<name>{_ABBREVIATION})(?P<offset>{_OFFSET})"
    rf"(?:(?P<summer>{_ABBREVIATION}(?:{_OFFSET})?)(?P<dates>,[JM0-9.,/:+-]+)?)?"
)
# What the C library, and so the machine's clock, takes for a rule that gives no dates.
_DEFAULT_DATES = ",M3.2.0,M11.1.0"


@cache
def _names() -> dict[str, str]:
    listed = (files("tzdata") / "zones").read_text(encoding="ascii").split()
    return {name.casefold(): name for name in listed}


def _rule_in(zone_file: bytes) -> str:
    """The last line of a zone's file is its present rule."""
    return zone_file.removesuffix(b"\n").rpartition(b"\n")[2].decode("ascii", "replace")


def _rule_of(name: str) -> str:
    return _rule_in((files("tzdata") / "zoneinfo" / name).read_bytes())


@cache
def _rules_in_use() -> frozenset[str]:
    return frozenset(map(_rule_of, _names().values()))


@lru_cache(maxsize=256)
def zone_named(typed: str) -> ZoneInfo:
    """Also opens any zone's own `key`. `typed` never reaches the file system."""
    key = typed.strip().casefold().replace(" ", "_")
    if key in _names():
        return ZoneInfo(_names()[key])
    # As a rule, UTC+3 is three hours behind, and whoever types it means three hours ahead.
    rule = _RULE.fullmatch(typed.strip())
    if rule and (rule["summer"] or rule["name"].startswith("<") or rule[0] in _rules_in_use()):
        return _following(rule)
    cities = {each.rpartition("/")[2]: name for each, name in _names().items()}
    near = nearest(key[:60].rpartition("/")[2], cities)
    example = f"did you mean {cities[near]}?" if near else "use a name such as Europe/Paris"
    raise ValueError(f"{typed[:60]!r} is not a time zone; {example}")


def _following(rule: re.Match[str]) -> ZoneInfo:
    text = rule[0] + (_DEFAULT_DATES if rule["summer"] and not rule["dates"] else "")
    # POSIX counts a bare day of the year from 0. Some releases of Python count it from 1.
    if datetime(2001, 1, 10, 12, tzinfo=_from_rule("AAA0BBB,10,20", "")).dst():
        text = re.sub(r"(?<=,)[0-9]+", lambda day: str(min(int(day[0]) + 1, 365)), text)
    try:
        zone = _from_rule(text, rule[0])
        for month in (1, 7):  # an offset of a day or more fails only when it is used
            datetime(2000, month, 1, tzinfo=zone).utcoffset()
    except ValueError:
        raise ValueError(f"{rule[0][:60]!r} is not a time zone; check its numbers") from None
    return zone


def _from_rule(rule: str, key: str) -> ZoneInfo:
    """ZoneInfo reads a rule only from a zone's file, so this makes one that has no history."""
    block = struct.pack(">4sc15x6l6x4s", b"TZif", b"2", 0, 0, 0, 0, 1, 4, b"UTC")
    return ZoneInfo.from_file(io.BytesIO(block * 2 + f"\n{rule}\n".encode()), key=key)


@cache
def machine_zone() -> ZoneInfo:
    try:
        return zone_named(_local_name())
    except (ValueError, OSError) as error:
        logging.getLogger(__name__).warning(
            "Using UTC, as the local zone (see TZ) cannot be read: %s", error
        )
        return ZoneInfo("UTC")


def _local_name() -> str:
    default = "/etc/localtime" if Path("/etc/localtime").exists() else ""
    setting = os.environ.get("TZ", default).removeprefix(":") or "UTC"
    if setting.startswith("/"):
        return _name_of_file(Path(setting))
    if name := _listed(setting):
        return name
    if (path := Path(os.environ.get("TZDIR", "/usr/share/zoneinfo"), setting)).is_file():
        return _name_of_file(path)
    return _unmistakable(setting)


def _listed(name: str) -> str | None:
    return _names().get(name.removeprefix("posix/").removeprefix("right/").casefold())


def _name_of_file(path: Path) -> str:
    """A copy has no name, and a file mounted over a link has the wrong one: those go by rule."""
    content, places = path.read_bytes(), [path, path.resolve()]
    if not content.startswith(b"TZif"):
        raise ValueError(f"{path} is not a time zone's file")
    with suppress(OSError):
        places.insert(1, path.readlink())
    rule = _rule_in(content)
    for place in places:
        name = _listed(re.sub(r".*/zoneinfo[^/]*/", "", str(place)))
        if name and (_rule_of(name) == rule or not _RULE.fullmatch(rule)):
            return name
    return _unmistakable(rule)


def _unmistakable(setting: str) -> str:
    """A rule with one offset, in a form that `zone_named` takes."""
    rule = _RULE.fullmatch(setting)
    if rule is None or rule["summer"] or rule["name"].startswith("<"):
        return setting
    if not rule["offset"].strip("+-0:"):
        return "UTC"
    return setting if setting in _rules_in_use() else f"<{rule['name']}>{rule['offset']}"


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
