"""The runs of a cron line in a zone.

Runs are counted a day at a time and never listed, so a run in every minute of a year is as cheap
to count as a run on every day.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from intentd.zones import moment_of

_DAY = timedelta(days=1)
_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)


def _in_numbers(field: str, names: Sequence[str], first: int) -> str:
    """cronsim knows only names of three letters, and no range that wraps round, like Fri-Mon."""

    def number(word: re.Match[str]) -> str:
        found = (n for n, name in enumerate(names, first) if name.startswith(word[0].lower()))
        return str(next(found, word[0]))

    def unwrapped(term: str) -> str:
        span = re.fullmatch(r"([0-9]{1,2})-([0-9]{1,2})(?:/0*([1-9][0-9]?))?", term)
        if span is None or not first <= int(span[2]) < int(span[1]) <= len(names):
            return term
        counted = range(int(span[1]), int(span[2]) + len(names) + 1, int(span[3] or 1))
        return ",".join(str((each - first) % len(names) + first) for each in counted)

    return ",".join(map(unwrapped, re.sub("[A-Za-z]{3,}", number, field).split(",")))


class _Stretch(NamedTuple):
    """Runs at `start` plus each of `offsets`, in seconds."""

    start: float
    offsets: Sequence[float]

    def between(self, after: float, until: float) -> "_Stretch":
        first = bisect_right(self.offsets, after - self.start)
        end = bisect_right(self.offsets, until - self.start)
        whole = (first, end) == (0, len(self.offsets))
        return self if whole else _Stretch(self.start, self.offsets[first:end])

    def moment(self, index: int) -> datetime:
        return datetime.fromtimestamp(self.start + self.offsets[index], UTC)


class Cron:
    """Every method takes the runs later than `after`, and no later than `until`."""

    def __init__(self, line: str, zone: ZoneInfo) -> None:
        fields = _ALIASES.get(line.strip().lower(), re.sub(r"\s*,\s*", ",", line)).split()
        if len(fields) != 5:
            raise ValueError(
                f"`cron` has {len(fields)} fields, and needs 5: minute hour day month weekday"
            )
        self.line = " ".join(fields)
        fields[3:] = _in_numbers(fields[3], _MONTHS, 1), _in_numbers(fields[4], _WEEKDAYS, 0)
        try:
            self._fields = CronSim(" ".join(fields), datetime.min)  # noqa: DTZ901 (only its fields are used)
        except CronSimError as error:
            raise ValueError(f"`cron` is not valid: {str(error).lower()}") from None
        except (AssertionError, TypeError):  # how cronsim fails on a step after `L` or `#`
            raise ValueError("`cron` is not valid: bad day-of-week") from None
        self._zone = zone
        hours, minutes = sorted(self._fields.hours), sorted(self._fields.minutes)
        self._times = [hour * 3600.0 + minute * 60 for hour in hours for minute in minutes]

    def _on(self, day: date) -> _Stretch:
        midnight = datetime.combine(day, time())
        first, last = (
            midnight.replace(tzinfo=self._zone),
            datetime.combine(day, time.max, self._zone),
        )
        if first.utcoffset() == last.utcoffset() == last.replace(fold=1).utcoffset():
            return _Stretch(first.timestamp(), self._times)
        local = (midnight + timedelta(seconds=seconds) for seconds in self._times)
        return _Stretch(0, sorted({moment_of(each, self._zone).timestamp() for each in local}))

    def _stretches(self, after: datetime, until: datetime) -> Iterator[_Stretch]:
        # A day early, since a run that the clocks skip may fall on the next day.
        day = after.astimezone(self._zone).date() - _DAY
        last_day = until.astimezone(self._zone).date() + _DAY
        passed, end = after.timestamp(), until.timestamp()
        while day <= last_day:
            if day.month in self._fields.months and self._fields.match_day(day):
                stretch = self._on(day).between(passed, end)
                if stretch.offsets:
                    yield stretch
                    passed = stretch.start + stretch.offsets[-1]
            day += _DAY

    def runs(self, after: datetime, until: datetime) -> Iterator[datetime]:
        for stretch in self._stretches(after, until):
            yield from map(stretch.moment, range(len(stretch.offsets)))

    def last(
        self, after: datetime, until: datetime, at_most: int | None = None
    ) -> tuple[int, datetime | None]:
        """How many runs there are, up to `at_most`, and the last of those."""
        count, last = 0, None
        for stretch in self._stretches(after, until):
            taken = min(
                len(stretch.offsets), (at_most - count) if at_most else len(stretch.offsets)
            )
            count, last = count + taken, stretch.moment(taken - 1)
            if count == at_most:
                break
        return count, last

    def runs_by_day(self, after: datetime, until: datetime, zone: ZoneInfo) -> dict[date, int]:
        """By the days of `zone`, which need not be the line's own."""
        counted: Counter[date] = Counter()
        for stretch in self._stretches(after, until):
            index = 0
            while index < len(stretch.offsets):
                day = stretch.moment(index).astimezone(zone).date()
                next_day = moment_of(datetime.combine(day + _DAY, time()), zone).timestamp()
                end = max(index + 1, bisect_right(stretch.offsets, next_day - 1 - stretch.start))
                counted[day] += end - index
                index = end
        return dict(counted)

    def shortest_gap_seconds(self, after: datetime, until: datetime) -> float:
        ordinary_day = _shortest_gap(self._times)
        shortest, previous = float("inf"), float("-inf")
        for start, offsets in self._stretches(after, until):
            within = ordinary_day if offsets is self._times else _shortest_gap(offsets)
            shortest = min(shortest, within, start + offsets[0] - previous)
            previous = start + offsets[-1]
        return shortest


def _shortest_gap(offsets: Sequence[float]) -> float:
    return min((later - earlier for earlier, later in pairwise(offsets)), default=float("inf"))
