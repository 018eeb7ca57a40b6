"""Moments, spans and amounts in few words."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

_MINUTE, _HOUR, _DAY = 60, 3600, 86400


def span(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    if seconds < _MINUTE:
        return "under 1 min"
    if seconds < 2 * _HOUR:
        return f"{seconds // _MINUTE:.0f} min"
    return f"{seconds // _HOUR:.0f} h" if seconds < 2 * _DAY else f"{seconds // _DAY:.0f} days"


def relative(moment: datetime, now: datetime) -> str:
    if moment > now:
        return f"in {span(moment - now)}"
    return "just now" if (now - moment).total_seconds() < _MINUTE else f"{span(now - moment)} ago"


def local(moment: datetime, now: datetime, zone: ZoneInfo) -> str:
    there, today = moment.astimezone(zone), now.astimezone(zone).date()
    near = {-1: "yesterday", 0: "today", 1: "tomorrow"}.get((there.date() - today).days)
    year = "" if there.year == today.year else f" {there.year}"
    return f"{near or f'{there:%a} {there.day} {there:%b}{year}'} {there:%H:%M}"


def amount(number: int) -> str:
    for size, suffix in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if number >= size:
            return f"{number / size:.1f}".removesuffix(".0") + suffix
    return str(number)
