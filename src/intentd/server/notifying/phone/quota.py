"""Spreading a server's daily quota over the day, so that a burst never silences a phone."""

from datetime import datetime, timedelta
from typing import NamedTuple

from intentd.server.notifying.phone.records import Progress

_DAY = timedelta(days=1)
# The public server takes 60 requests at once, and then one every five seconds.
_LARGEST_BURST = 40
_MOST_DAILY = 24 * 3600 // 5


class Quota(NamedTuple):
    """`burst` messages at once, and one more each `interval`: under the quota in any day."""

    burst: float
    interval: timedelta

    @classmethod
    def of(cls, daily_messages: int, sharers: int = 1) -> "Quota":
        """A server counts together all the phones for which one broker sends."""
        daily = min(daily_messages, _MOST_DAILY)
        burst = max(2, min(_LARGEST_BURST, daily / 6) / sharers)
        return cls(burst, _DAY / (0.8 * daily / sharers))

    def allowance(self, progress: Progress, now: datetime) -> float:
        earned = abs(now - progress.counted_at) / self.interval  # the clock may be set back
        return min(self.burst, progress.allowance + earned)

    def reaches(self, wanted: float, progress: Progress, now: datetime) -> datetime:
        """When the allowance will be `wanted`."""
        return now + max(0, wanted - self.allowance(progress, now)) * self.interval
