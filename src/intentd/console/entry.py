"""What the server needs of the console before anyone opens it."""

import asyncio
from importlib import import_module

from starlette.types import ASGIApp, Receive, Scope, Send

from intentd.console import sign_in
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.protocol import views
from intentd.subjects.gateway.gateway import Gateway
from intentd.web.routes import Routes

routes = Routes()


@routes.on("POST", "/me/console-links", status=201)
async def issue_console_link(broker: Broker, caller: Participant) -> views.ConsoleLink:
    """A link that signs one browser in to the console as you, once. For humans."""
    return await sign_in.issue_link(broker, caller)


def console_app(gateway: Gateway) -> ASGIApp:
    """A broker whose console is never opened loads no templates."""
    loaded: ASGIApp | None = None

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal loaded
        if loaded is None:
            module = await asyncio.to_thread(import_module, "intentd.console.app")
            loaded = module.Console(gateway)
        await loaded(scope, receive, send)

    return app
