"""The routes of the broker itself: intents, health, metrics and stopping."""

import asyncio
import os
from importlib import import_module

from starlette.responses import Response

import intentd
from intentd.kernel import submit
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.rights import require_owner
from intentd.protocol import PROTOCOL_VERSION, views
from intentd.protocol.decoding import to_intent
from intentd.protocol.intents import Envelope, Reply
from intentd.protocol.problems import Refusal
from intentd.store import log
from intentd.store.errors import StoreError
from intentd.subjects.overview import census
from intentd.web.routes import Routes
from intentd.web.site import Site

routes = Routes()


@routes.on("POST", "/intents", status=201)
async def send_intent(broker: Broker, caller: Participant, body: Envelope) -> Reply:
    """Send an intent. A repeated `intent_id` gets 200 with the first reply."""
    return await submit.send(broker, caller, to_intent(body))


@routes.on("POST", "/shutdown", status=202)
async def shut_down(broker: Broker, caller: Participant) -> views.Health:
    """Finish the requests in hand, then stop. For the owner."""
    require_owner(caller, "stop the broker")
    broker.stop_requested.set()
    return await read_health(broker)


@routes.on("GET", "/health", access="public")
async def read_health(broker: Broker) -> views.Health:
    """Whether the broker answers, and which one it is."""
    return views.Health(
        status="stopping" if broker.stop_requested.is_set() else "ok",
        version=intentd.__version__,
        protocol=PROTOCOL_VERSION,
        pid=os.getpid(),
    )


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
