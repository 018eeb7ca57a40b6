"""The ASGI app."""

import re
from collections.abc import Awaitable
from functools import cache, partial
from itertools import chain
from typing import Any

from starlette import routing
from starlette.types import ASGIApp, Receive, Scope, Send

from intentd.console import entry
from intentd.server import openapi, routes, subjects
from intentd.server.endpoint import Endpoint
from intentd.server.notices import serve_notices
from intentd.server.notifying.phone import routes as phone_routes
from intentd.subjects.gateway.gateway import Gateway
from intentd.web.routes import Route, Routes

_Outline = tuple[str, int]

_own = Routes()


@_own.on("GET", "/openapi.json", access="public")
async def read_openapi() -> dict[str, Any]:
    """This API, as OpenAPI 3.1."""
    return _document()


ROUTES: list[Route] = [
    *routes.routes,
    *chain(*subjects.declared("routes", "routes")),
    *entry.routes,
    *phone_routes.routes,
    *_own,
]


@cache
def _document() -> dict[str, Any]:
    return openapi.document(ROUTES)


def create_app(gateway: Gateway) -> ASGIApp:
    by_path: dict[str, list[Route]] = {}
    for route in ROUTES:
        by_path.setdefault(route.path, []).append(route)
    endpoints = {path: Endpoint(gateway, found) for path, found in by_path.items()}
    fixed = {path: endpoint for path, endpoint in endpoints.items() if "{" not in path}
    # Starlette's router would try every route in turn.
    patterns: dict[_Outline, list[tuple[re.Pattern[str], Endpoint]]] = {}
    for path, endpoint in endpoints.items():
        if path not in fixed:
            pattern, _, _ = routing.compile_path(path)
            patterns.setdefault(_outline(path), []).append((pattern, endpoint))
    no_route = Endpoint(gateway, [])
    pages = entry.console_app(gateway)
    notices = routing.Router(
        [routing.WebSocketRoute("/ws", partial(serve_notices, gateway.broker))],
        redirect_slashes=False,
    )

    def app(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        path, scope["path_params"] = scope["path"], {}
        is_http = scope["type"] == "http"
        if is_http and (endpoint := fixed.get(path)):
            return endpoint(scope, receive, send)
        outline = _outline(path)
        if outline[0] == "console":
            return pages(scope, receive, send)
        if not is_http:
            return notices(scope, receive, send)
        for pattern, endpoint in patterns.get(outline, ()):
            if match := pattern.match(path):
                scope["path_params"] = match.groupdict()
                return endpoint(scope, receive, send)
        return no_route(scope, receive, send)

    return app


def _outline(path: str) -> _Outline:
    """Its first segment, and how many it has."""
    return path[1:].partition("/")[0], path.count("/")
