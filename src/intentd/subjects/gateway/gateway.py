"""What the gateway keeps in memory while a broker runs. It is `broker.part(Gateway)`."""

import asyncio
from collections.abc import Callable
from typing import Any

from intentd.home import Home
from intentd.kernel.broker import Broker
from intentd.subjects.gateway.channels import Channels
from intentd.subjects.gateway.connections import Connections, Launches
from intentd.subjects.gateway.descriptors import Catalog, Catalogs
from intentd.subjects.gateway.inspection import Inspector
from intentd.subjects.gateway.records import Provider


class Gateway:
    def __init__(self, broker: Broker, home: Home) -> None:
        self.broker = broker
        self.home = home
        self.settings = broker.settings.gateway
        self.name = home.broker_name()
        self.inspector = broker.part(Inspector)
        self.catalogs = Catalogs()
        self.launches = Launches(home)
        self.connections = Connections(self.settings, self.launches.sign_ins)
        self.channels = Channels(broker.waiters)
        # Called for a request that was admitted but could not start at once.
        self.on_request_ready: Callable[[], None] = lambda: None
        # The requests that are being checked, by their caller and `request_id`.
        self.admissions: dict[tuple[str, str], asyncio.Task[Any]] = {}

    def runs(self, provider: Provider) -> bool:
        """Among several brokers, the one on which a provider was added runs it."""
        return not self.broker.is_shared or self.launches.is_here(provider)

    async def catalog(self, event_id: int | None) -> Catalog | None:
        return await self.broker.readers.lookup(lambda state: self.catalogs.of(state, event_id))
