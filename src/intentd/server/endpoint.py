"""One request's way to its handler: origin, token, validation, and the reply."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from intentd.kernel import exposure
from intentd.kernel.holders import LONGEST_TRUST_SECONDS
from intentd.kernel.identity import Outsider, RunnerOf
from intentd.kernel.records import Participant
from intentd.protocol.decoding import parse_json, validate
from intentd.protocol.names import fold
from intentd.protocol.problems import Refusal
from intentd.server.access import (
    identify,
    join_token_refused,
    outsider_refused,
    person_behind,
    runner_refused,
)
from intentd.subjects.gateway import taint
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.rules import provider_table
from intentd.subjects.participants.commands import welcome
from intentd.web.bodies import ClientLeft, read_body
from intentd.web.guard import Headers, bearer_token, check_site, peer_address
from intentd.web.replies import json_response, problem_response
from intentd.web.routes import Route
from intentd.web.shares import holder_of
from intentd.web.site import site_of

# These may be a `request_id`, in which case matters.
_CHOSEN_BY_CALLERS = ("id", "request_id")
_REVOCATIONS = {
    ("DELETE", "/participants/{participant}/tokens"),
    ("DELETE", "/runners/tokens"),
    ("POST", "/logout"),
    ("POST", "/providers/{provider_id}/token"),
}


class Endpoint:
    """The ASGI app for one path."""

    def __init__(self, gateway: Gateway, routes: list[Route]) -> None:
        self._gateway, self._broker = gateway, gateway.broker
        self._limits = gateway.broker.settings.limits
        self._routes = {route.method: route for route in routes}
        self._labels = {route.method: f"{route.method} {route.path}" for route in routes}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()
        try:
            response = await self._respond(scope, receive)
        except ClientLeft:
            return
        except Exception as error:
            response = problem_response(error)
        notes = scope["state"]
        site_of(scope).meter.record(
            self._labels.get(scope["method"], "other"),
            response.status_code,
            time.perf_counter() - began,
            waited="waited" in notes,
            caller=notes.get("caller"),
        )
        await response(scope, receive, send)

    async def _respond(self, scope: Scope, receive: Receive) -> Response:
        headers: Headers = dict(scope["headers"])
        check_site(scope, headers)
        route = self._routes.get(scope["method"])
        if route and route.access == "public":
            return await self._handle(route, None, scope, receive, headers)
        caller = await identify(self._broker, token := bearer_token(headers))
        scope["state"]["connection"].claim(holder_of(caller))
        if route is None:
            raise self._no_route(scope)
        _require_access(route, caller)
        if not isinstance(caller, Participant):
            if caller is None and (caller := await person_behind(self._broker, token)):
                _admit(scope, caller)
            return await self._handle(route, caller, scope, receive, headers)
        _admit(scope, caller)
        if route.passive:
            return await self._handle(route, caller, scope, receive, headers)
        caller = await welcome(self._broker, caller)
        self._broker.attendance.request_began(caller.name)
        try:
            with exposure.Watch() as untrusted:
                response = await self._handle(route, caller, scope, receive, headers)
            if untrusted and caller.kind == "agent":
                await taint.hand_over(self._broker, caller.name, untrusted)
            return response
        finally:
            self._broker.attendance.request_ended(caller.name)

    def _no_route(self, scope: Scope) -> Refusal:
        asked = f"{scope['method']} {scope['path'][:200]}"
        hint = "/openapi.json lists the routes."
        if not self._routes:
            return Refusal("not_found", f"There is no route {asked}.", hint, route=asked)
        detail = f"There is no route {asked}; that path takes {', '.join(self._routes)}."
        return Refusal("method_not_allowed", detail, hint, allowed=list(self._routes))

    async def _handle(
        self,
        route: Route,
        caller: Participant | Outsider | RunnerOf | None,
        scope: Scope,
        receive: Receive,
        headers: Headers,
    ) -> Response:
        arguments: dict[str, Any] = {}
        for name, shape in route.parameters.items():
            if name == "broker":
                arguments[name] = self._broker
            elif name == "gateway":
                arguments[name] = self._gateway
            elif name == "caller":
                arguments[name] = caller
            elif name == "site":
                arguments[name] = site_of(scope)
            elif name == "peer":
                arguments[name] = peer_address(scope, headers)
            elif name == "seen_hash":
                arguments[name] = headers.get(b"intentd-seen-hash", b"").decode("latin-1") or None
            elif name == "query":
                arguments[name] = _query(scope, shape)
            elif name == "body":
                bulk_bytes = self._gateway.settings.max_bytes if route.bulky else None
                most_bytes = bulk_bytes or self._limits.intent_bytes
                raw = await read_body(scope, receive, headers, most_bytes)
                if raw or route.needs_body:
                    arguments[name] = validate(parse_json(raw, self._limits.nesting), shape)
            else:
                typed = scope["path_params"][name][:200]
                typed = typed.strip() if name in _CHOSEN_BY_CALLERS else fold(typed)
                arguments[name] = validate(typed, shape, at=f".{name}", from_text=True)
        if getattr(arguments.get("query"), "wait", 0):
            scope["state"]["waited"] = True
            result = await _unless_client_leaves(partial(route.handler, **arguments), scope)
            # It may have been revoked during the wait. A session still hears of its own end.
            try:
                if not isinstance(caller, Outsider):
                    await identify(self._broker, bearer_token(headers))
            except Refusal as refusal:
                refusal.extra["was_taken_up"] = True  # so that nobody says that nothing happened
                raise
        else:
            result = await route.handler(**arguments)
        if self._broker.is_shared and (route.method, route.path) in _REVOCATIONS:
            await asyncio.sleep(LONGEST_TRUST_SECONDS)  # by then no broker takes the token
        if isinstance(result, Response):
            return result
        return json_response(result, 200 if getattr(result, "duplicate", False) else route.status)


def _require_access(route: Route, caller: Participant | Outsider | RunnerOf | None) -> None:
    if caller is None:
        if route.access != "join":
            raise join_token_refused()
    elif isinstance(caller, Outsider):
        if not route.access.endswith("session" if caller.session_id else "host"):
            raise outsider_refused()
    elif isinstance(caller, RunnerOf):
        if route.access != "runner":
            raise runner_refused()
    elif route.access == "runner":
        raise Refusal(
            "not_permitted", "This route takes a runner's token.", "Leave it to the runner."
        )
    elif route.access in ("host", "session"):
        raise Refusal(
            "not_permitted",
            f"This route takes the token of a {route.access}.",
            "To call a tool, use POST /providers/{provider_id}/calls.",
        )


def _admit(scope: Scope, caller: Participant) -> None:
    scope["state"]["caller"] = caller.name
    if provider_id := scope["path_params"].get("provider_id"):
        provider_table.require_unconfined(caller, provider_id)


def _query(scope: Scope, shape: type[Any]) -> Any:
    values = {}
    for name, value in parse_qsl(scope["query_string"].decode("latin-1")):
        # A "+" in a time's offset arrives as a space unless the client escaped it.
        values[name] = value.replace(" ", "+") if name in ("since", "until") else value.strip()
    return validate(values, shape, from_text=True)


async def _unless_client_leaves(waiting: Callable[[], Awaitable[Any]], scope: Scope) -> Any:
    """A dead client's long-poll must not go on counting as a sign of life.

    A connection that is lost notes `left`, and cancels its `waiter`.
    """
    notes = scope["state"]
    if "left" in notes:
        raise ClientLeft
    request = notes["waiter"] = asyncio.current_task()
    assert request
    try:
        return await waiting()
    except asyncio.CancelledError:
        if "left" in notes and not request.uncancel():
            raise ClientLeft from None
        raise
    finally:
        del notes["waiter"]
