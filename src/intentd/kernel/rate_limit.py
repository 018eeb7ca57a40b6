"""A token bucket for each sender."""

from datetime import datetime

from intentd.kernel.clock import Clock
from intentd.protocol.problems import Refusal
from intentd.settings import Limits

_BURST_SECONDS = 10


class RateLimit:
    def __init__(self, limits: Limits, clock: Clock) -> None:
        self._per_second = limits.intents_per_second
        self._burst = limits.intents_burst or max(1.0, _BURST_SECONDS * self._per_second)
        self._clock = clock
        self._buckets: dict[str, tuple[float, datetime]] = {}

    def charge(self, name: str, intents: int = 1) -> None:
        if not self._per_second:
            return
        now = self._clock.now()
        left, at = self._buckets.get(name, (self._burst, now))
        left = min(self._burst, left + max(0.0, (now - at).total_seconds()) * self._per_second)
        self._buckets[name] = (left - intents if left >= 1 else left, now)
        if left < 1:
            wait_seconds = round((1 - left) / self._per_second, 3)
            raise Refusal(
                "rate_limited",
                f"You are over the limit of {self._per_second:g} intents a second.",
                f"Wait {wait_seconds:g} s, then send it again with the same intent_id.",
                retry_after_seconds=wait_seconds,
            )
