"""The gateway's parts, put together. Each subject's module takes a `Gateway` and does the work."""

import asyncio
import logging
from collections.abc import Coroutine
from contextvars import Context
from dataclasses import dataclass
from typing import Any, TypeVar

from intentd.home import Home
from intentd.kernel.broker import Broker
from intentd.protocol.problems import Refusal
from intentd.store.errors import StoreError
from intentd.subjects.gateway.catalogs import Catalog, Catalogs
from intentd.subjects.gateway.connections import Connections, Link
from intentd.subjects.gateway.inspection import Held, Inspector
from intentd.subjects.gateway.launches import Launches
from intentd.subjects.gateway.records import Delegation
from intentd.subjects.gateway.streams import Streams

T = TypeVar("T")

logger = logging.getLogger(__name__)


@dataclass
class Run:
    """An action under way on this broker. `link` and `catalog` are its callee's.

    `report` is its latest progress, not yet scanned. `admitted` is the request and its result, once
    that has passed the firewall and is stored.
    """

    asked: Delegation
    held: Held
    link: Link | None
    catalog: Catalog | None
    # Only while it is acting: what follows, which records its end, must not be cancelled.
    work: asyncio.Task[Any] | None = None
    stopped_for: tuple[str, str] | None = None
    reports: int = 0
    report: dict[str, Any] | None = None
    admitted: tuple[Delegation, dict[str, Any]] | None = None

    def stop(self, code: str, reason: str) -> None:
        self.stopped_for = self.stopped_for or (code, reason)
        if self.work:
            self.work.cancel()


class Gateway:
    def __init__(self, broker: Broker, home: Home) -> None:
        self.broker = broker
        self.home = home
        self.settings = broker.settings.gateway
        self.name = home.broker_name()
        # Set whenever upkeep may have something new to do.
        self.stirred = asyncio.Event()
        self.inspector = Inspector(self.settings.check_seconds)
        self.catalogs = Catalogs()
        self.launches = Launches(home)
        self.connections = Connections(self.settings, self.stirred.set)
        self.streams = Streams(self.settings)
        self.runs: dict[str, Run] = {}
        self.admissions: dict[tuple[str, str], asyncio.Task[Any]] = {}
        self.tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """For work that goes on when its client hangs up."""
        task = asyncio.create_task(work, context=Context())
        self.tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self.tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, StoreError):
            logger.warning("The gateway waits for the store: %s", error)
        elif error and not isinstance(error, Refusal):
            logger.error("The gateway failed", exc_info=error)
