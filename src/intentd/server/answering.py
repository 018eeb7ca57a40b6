"""Answering on the open ports, and finishing what is in hand at the end."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import uvicorn

from intentd.server.app import create_app
from intentd.server.connections import BoundedProtocol, BoundedWebSocket, accept_tls
from intentd.server.listening import Ports, make_room_for
from intentd.settings import ServerSettings
from intentd.subjects.gateway.gateway import Gateway
from intentd.web.meter import Meter
from intentd.web.shares import Shares
from intentd.web.site import Site

_FINISH_REQUESTS_SECONDS = 5


@asynccontextmanager
async def answering(gateway: Gateway, ports: Ports, wanted: ServerSettings) -> AsyncIterator[None]:
    broker = gateway.broker
    config = uvicorn.Config(
        create_app(gateway),
        interface="asgi3",
        http=BoundedProtocol,
        ws=BoundedWebSocket,
        ws_max_size=4096,
        ws_per_message_deflate=False,
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_graceful_shutdown=_FINISH_REQUESTS_SECONDS,
    )
    config.load()
    server = uvicorn.Server(config)
    # Started by hand, since `serve` would take over the signals and poll for its end.
    server.lifespan = config.lifespan_class(config)
    await server.startup([])
    meter = Meter(server.server_state.connections)
    shares = Shares(make_room_for(wanted.max_connections))
    protocol = partial(
        BoundedProtocol, shares=shares, config=config, server_state=server.server_state
    )
    listen = partial(asyncio.get_running_loop().create_server, backlog=config.backlog)
    site = Site(meter, ports.public_url, is_public=False)
    server.servers.append(await listen(partial(protocol, site), sock=ports.local))
    accepting = None
    if ports.public:
        site = Site(meter, ports.public_url, is_public=True, behind_proxy=wanted.behind_proxy)
        public = partial(protocol, site)
        if ports.tls:
            ports.public.listen(config.backlog)
            accepting = asyncio.create_task(accept_tls(ports.public, ports.tls, shares, public))
        else:
            server.servers.append(await listen(public, sock=ports.public))
    try:
        yield
    finally:
        broker.stop_requested.set()
        await asyncio.sleep(wanted.drain_seconds)
        if accepting and ports.public:
            accepting.cancel()
            await asyncio.wait([accepting])
            ports.public.close()
        broker.waiters.release_all()
        await server.shutdown()
