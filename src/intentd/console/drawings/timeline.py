"""A stretch of local time, as percentages of whatever width the page has."""

from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from intentd.zones import moment_of

# A label that starts further right would be cut off.
_LAST_LABEL_PERCENT = 91


class Axis(NamedTuple):
    start: datetime
    end: datetime
    zone: ZoneInfo

    def place(self, moment: datetime) -> float:
        share = (moment.astimezone(UTC) - self.start) / (self.end - self.start)
        return round(100 * min(max(share, 0), 1), 2)

    def ticks(self) -> list[tuple[float, str]]:
        """At whole local hours or days, which a change of the clocks spaces unevenly."""
        days = (self.end - self.start).days
        step = timedelta(hours=4) if days <= 1 else timedelta(days=1 if days <= 7 else 5)
        local = datetime.combine(self.start.astimezone(self.zone).date(), time())
        found = []
        while (moment := moment_of(local, self.zone)) < self.end:
            if moment > self.start:
                place = self.place(moment)
                day = f"{local:%a} {local.day}" if days <= 7 else f"{local.day} {local:%b}"
                label = f"{local:%H:%M}" if local.hour else day
                found.append((place, label if place < _LAST_LABEL_PERCENT else ""))
            local += step
        return found
