"""Counting requests. Plain numbers, so that nothing is loaded or locked until a scrape."""

import logging
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection

BUCKET_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

request_log = logging.getLogger("intentd.requests")


class Durations:
    def __init__(self) -> None:
        self.counts = [0] * (len(BUCKET_SECONDS) + 1)
        self.total_seconds = 0.0


class Meter:
    """Its labels are declared routes and statuses, never anything that a caller chose."""

    def __init__(self, connections: Collection[object]) -> None:
        self.connections = connections
        self.requests: Counter[tuple[str, int]] = Counter()
        self.durations: defaultdict[str, Durations] = defaultdict(Durations)
        self.dropped: Counter[str] = Counter()

    def record(
        self, route: str, status: int, seconds: float, *, waited: bool, caller: str | None
    ) -> None:
        self.requests[route, status] += 1
        if not waited:
            durations = self.durations[route]
            durations.counts[bisect_left(BUCKET_SECONDS, seconds)] += 1
            durations.total_seconds += seconds
        if request_log.level == logging.INFO:
            fields = {"route": route, "status": status, "seconds": round(seconds, 6)}
            request_log.info("request", extra={"fields": fields | {"participant": caller}})
