"""The routes for whoever runs the broker: readiness and metrics."""

import asyncio
from importlib import import_module

from starlette.responses import Response

from intentd.kernel.all_records import Participant
from intentd.kernel.broker import Broker
from intentd.protocol import views
from intentd.protocol.problems import Refusal
from intentd.server.routes import read_health
from intentd.store import log
from intentd.store.errors import StoreError
from intentd.subjects.overview import census
from intentd.web.routes import Routes
from intentd.web.site import Site

routes = Routes()


@routes.on("GET", "/ready", access="public")
async def read_readiness(broker: Broker) -> views.Health:
    """Whether to send requests here: 503 while the store is away or the broker is stopping."""
    hint = "Use another broker, or try again in a moment."
    if broker.stop_requested.is_set():
        raise Refusal("store_unavailable", "The broker is stopping.", hint)
    try:
        await broker.readers.lookup(lambda state: log.head(state.db))
    except StoreError:  # its words may name the database, and anyone may ask
        raise Refusal("store_unavailable", "The store does not answer.", hint) from None
    return await read_health(broker)


@routes.on("GET", "/metrics", passive=True)
async def read_metrics(broker: Broker, caller: Participant, site: Site) -> Response:
    """Counts and timings in Prometheus's text format. For anyone who is not confined."""
    if caller.confined_to:
        raise Refusal(
            "not_permitted", "The metrics count every project.", "Your status shows your own."
        )
    metrics = await asyncio.to_thread(import_module, "intentd.server.metrics")
    try:
        counted = await census.take(broker)
    except StoreError:
        counted = None
    return Response(metrics.render(site.meter, counted), media_type=metrics.MEDIA_TYPE)
