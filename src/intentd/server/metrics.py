"""The broker's numbers, in Prometheus's format. It is imported at the first scrape."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

import intentd
from intentd.subjects.overview.census import Census
from intentd.web.meter import BUCKET_SECONDS, Meter

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def render(meter: Meter, census: Census | None) -> bytes:
    """The `census` is None while the store is away."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Collected([*_of_server(meter), *_of_store(census)]))
    return generate_latest(registry)


class _Collected(Collector):
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> list[Metric]:
        return self._metrics


def _of_server(meter: Meter) -> Iterator[Metric]:
    yield InfoMetricFamily(
        "intentd_build", "The running version.", {"version": intentd.__version__}
    )
    yield GaugeMetricFamily("intentd_connections", "Open connections.", len(meter.connections))
    requests = CounterMetricFamily(
        "intentd_requests", "Answered requests.", labels=["route", "status"]
    )
    for (route, status), count in meter.requests.items():
        requests.add_metric([route, str(status)], count)
    yield requests
    durations = HistogramMetricFamily(
        "intentd_request_seconds", "Time to answer, long-polls aside.", labels=["route"]
    )
    bounds = [*map(str, BUCKET_SECONDS), "+Inf"]
    for route, each in meter.durations.items():
        buckets = list(zip(bounds, accumulate(each.counts), strict=True))
        durations.add_metric([route], buckets, each.total_seconds)
    yield durations
    dropped = CounterMetricFamily(
        "intentd_connections_dropped", "Connections closed at a limit.", labels=["reason"]
    )
    for reason, count in meter.dropped.items():
        dropped.add_metric([reason], count)
    yield dropped


def _of_store(census: Census | None) -> Iterator[Metric]:
    yield GaugeMetricFamily("intentd_store_up", "Whether the store answers.", bool(census))
    if census is None:
        return
    yield CounterMetricFamily("intentd_events", "Events in the log.", census.events)
    yield GaugeMetricFamily("intentd_approvals_pending", "Undecided approvals.", census.approvals)
    for name, label, what, counts in (
        ("intentd_tasks", "status", "Tasks that are not final.", census.tasks),
        ("intentd_agents", "presence", "Agents that are not retired.", census.agents),
    ):
        gauge = GaugeMetricFamily(name, what, labels=[label])
        for value, count in counts.items():
            gauge.add_metric([value], count)
        yield gauge
