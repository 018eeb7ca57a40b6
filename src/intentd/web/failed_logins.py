"""Making an address wait once it has tried too many wrong codes."""

from datetime import datetime, timedelta

from intentd.protocol.problems import Refusal

MOST_FAILURES = 10

_WINDOW = timedelta(minutes=1)
_MOST_ADDRESSES = 10_000


class FailedLogins:
    def __init__(self) -> None:
        self._since: dict[str, tuple[datetime, int]] = {}

    def require_under_limit(self, address: str, now: datetime) -> None:
        first_at, failures = self._recent(address, now)
        if failures >= MOST_FAILURES:
            wait_seconds = round((first_at + _WINDOW - now).total_seconds(), 3)
            raise Refusal(
                "rate_limited",
                "Too many wrong codes have come from your address.",
                f"Wait {wait_seconds:.0f} s, then try again.",
                retry_after_seconds=wait_seconds,
            )

    def count(self, address: str, now: datetime) -> None:
        first_at, failures = self._recent(address, now)
        self._since[address] = (first_at, failures + 1)
        if len(self._since) > _MOST_ADDRESSES:
            del self._since[next(iter(self._since))]

    def _recent(self, address: str, now: datetime) -> tuple[datetime, int]:
        found = self._since.get(address)
        return found if found and now < found[0] + _WINDOW else (now, 0)
