"""The broker's only source of time."""

from datetime import UTC, datetime, timedelta
from typing import Protocol

TICK_SECONDS = 0.5

# Ticks this far apart mean that the machine slept or the process was stopped.
_LONGEST_WAKING_GAP = timedelta(seconds=1.5)


class Clock(Protocol):
    def now(self) -> datetime: ...

    def awake_since(self) -> datetime:
        """Since when the broker has run without a break. Called at least every tick."""


class WallClock:
    def __init__(self) -> None:
        self._awake_since = self._last_tick = self.now()

    def now(self) -> datetime:
        return datetime.now(UTC)

    def awake_since(self) -> datetime:
        now = self.now()
        if abs(now - self._last_tick) > _LONGEST_WAKING_GAP:
            self._awake_since = now
        self._last_tick = now
        return self._awake_since
