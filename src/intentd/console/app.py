"""A browser's way to a page or a form: origin, cookie, handler, and the headers of the reply."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route, Router, WebSocketRoute
from starlette.types import Receive, Scope, Send

from intentd.console import live, reads, rendering, sign_in
from intentd.console.forms.table import FORMS
from intentd.console.sign_in import ROOT, home_of
from intentd.console.sitemap import PAGES
from intentd.console.visit import Done, Page, Visit
from intentd.kernel.records import Participant
from intentd.protocol.names import fold
from intentd.protocol.problems import Refusal, invalid
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.rules import provider_table
from intentd.web.bodies import ClientLeft, read_body
from intentd.web.guard import is_secure
from intentd.web.replies import as_refusal, problem_response
from intentd.zones import zone_named

Handler = Callable[[Request], Awaitable[Response]]

_ZONE_COOKIE = "intentd_zone"
_TYPED = "intentd.typed"
# The broker ends a sign-in. A browser would drop the cookie for good if its clock were ahead.
_COOKIE_KEPT_SECONDS = 400 * 86400
# A form spends up to three bytes on each byte of text.
_FORM_BYTES_PER_BYTE = 3
# The form that pins a server has a few for each of its tools.
_MOST_FIELDS = 5000
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Under `no-referrer`, a form's own Origin would be sent as `null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Console:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._broker = gateway, gateway.broker
        handlers: list[tuple[str, str, Handler]] = [
            ("GET", "/enter", self._enter),
            ("POST", "/leave", self._leave),
            ("GET", "/static/{version}/{name}", _static_file),
            *(("GET", path, partial(self._show, page)) for path, page in PAGES.items()),
            *(("POST", path, partial(self._submit, form)) for path, form in FORMS.items()),
            ("GET", "/", _go_home),
            ("GET", "/{anything:path}", partial(self._show, _no_page)),
        ]
        routes = [
            Route(ROOT + path, partial(self._guarded, handler), methods=[method])
            for method, path, handler in handlers
        ]
        news = WebSocketRoute(f"{ROOT}/live", partial(live.serve, self._broker))
        self._router = Router([*routes, news], redirect_slashes=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        home, page = sign_in.split_home(scope["path"])
        routed = {**scope, "root_path": "", "path": ROOT + page, "console_home": home}
        await self._router(routed, receive, send)

    async def _guarded(self, handler: Handler, request: Request) -> Response:
        try:
            sign_in.check_origin(request)
            response = await handler(request)
        except ClientLeft:
            return Response(status_code=400)
        except Exception as error:
            response = await self._trouble(request, as_refusal(error))
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    async def _trouble(self, request: Request, refusal: Refusal) -> Response:
        if _wants_json(request):
            return problem_response(refusal)
        typed = request.scope.get(_TYPED, {})
        values = {"refusal": refusal, "typed": [typed[n] for n in ("title", "text") if n in typed]}
        values["may_go_on"] = refusal.status == 401 and request.method == "GET"
        home = home_of(request)
        return await asyncio.to_thread(rendering.render, "trouble", values, home, refusal.status)

    async def _enter(self, request: Request) -> Response:
        if request.method == "HEAD":  # a link's preview must not spend it
            return RedirectResponse(ROOT, 303)
        entered = await sign_in.redeem(self._broker, request.query_params.get("code", ""), request)
        response = RedirectResponse(entered.home, 303)
        for name, value, path in (
            (sign_in.cookie_name(entered.home), entered.cookie, entered.home),
            (entered.browser_cookie_name, entered.browser_cookie, ROOT),
        ):
            # Lax, so that a link from elsewhere arrives signed in. No GET changes anything.
            response.set_cookie(
                name,
                value,
                max_age=_COOKIE_KEPT_SECONDS,
                path=path,
                secure=is_secure(request.scope),
                httponly=True,
                samesite="lax",
            )
        return response

    async def _leave(self, request: Request) -> Response:
        await sign_in.reader_of(self._broker, request)
        await sign_in.sign_out(self._broker, request)
        response = RedirectResponse(ROOT, 303)
        response.delete_cookie(sign_in.cookie_name(home_of(request)), path=home_of(request))
        return response

    async def _show(
        self, handler: Callable[[Visit], Awaitable[Page | Response]], request: Request
    ) -> Response:
        reader = await sign_in.reader_of(self._broker, request)
        visit = self._visit(request, reader, _fields(request, request.scope["query_string"]))
        page = await handler(visit)
        if isinstance(page, Response):
            return page
        waiting = await reads.waiting_event_ids(self._broker, reader)
        values = page.values | {"visit": visit, "me": reader, "waiting": waiting}
        return await asyncio.to_thread(rendering.render, page.template, values, home_of(request))

    async def _submit(
        self, handler: Callable[[Visit], Awaitable[Done]], request: Request
    ) -> Response:
        reader = await sign_in.reader_of(self._broker, request)
        most_bytes = self._broker.settings.limits.intent_bytes * _FORM_BYTES_PER_BYTE
        body = await read_body(
            request.scope, request.receive, dict(request.headers.raw), most_bytes
        )
        fields = request.scope[_TYPED] = _fields(request, body)
        visit = self._visit(request, reader, fields)
        self._broker.attendance.request_began(reader.name)
        try:
            done = await handler(visit)
        finally:
            self._broker.attendance.request_ended(reader.name)
        location = done.elsewhere or (done.page and home_of(request) + done.page)
        if _wants_json(request):
            return JSONResponse({"said": done.said, "location": location})
        if done.elsewhere:  # the content security policy lets no form be redirected there
            return Response(headers={"Refresh": f"0; url={done.elsewhere}"})
        return RedirectResponse(location or _came_from(request), 303)

    def _visit(self, request: Request, reader: Participant, fields: dict[str, str]) -> Visit:
        if "provider_id" in request.path_params:
            provider_table.require_unconfined(reader, fields["provider_id"])
        path = request.scope["path"].removeprefix(ROOT)
        asked = {name: it for name, it in fields.items() if name not in request.path_params}
        now, origin = self._broker.clock.now(), request.headers.get("origin")
        return Visit(self._gateway, reader, now, self._zone(request), fields, path, asked, origin)

    def _zone(self, request: Request) -> ZoneInfo:
        """The browser's time zone once its script has sent it, and until then the broker's."""
        if told := request.cookies.get(_ZONE_COOKIE):
            with suppress(ValueError):
                return zone_named(told)
        return self._broker.settings.hooks.zone


def _fields(request: Request, encoded: bytes) -> dict[str, str]:
    try:
        pairs = parse_qsl(encoded.decode(), errors="strict", max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise invalid(f"The form is not in UTF-8, or has over {_MOST_FIELDS} fields.") from None
    typed = {name: _trimmed(value) for name, value in pairs if value.strip()}
    return typed | {name: fold(value[:200]) for name, value in request.path_params.items()}


def _trimmed(typed: str) -> str:
    """The first of several lines keeps its indentation, as the others do."""
    text = typed.replace("\r\n", "\n").rstrip().lstrip("\n")
    return text if "\n" in text else text.lstrip()


def _wants_json(request: Request) -> bool:
    return request.headers.get("accept") == "application/json"


def _came_from(request: Request) -> str:
    referer = urlsplit(request.headers.get("referer", ""))
    path = home_of(request) + sign_in.split_home(referer.path)[1]
    return f"{path}?{referer.query}" if referer.query else path


async def _static_file(request: Request) -> Response:
    return rendering.static_file(request.path_params["name"])


async def _go_home(request: Request) -> Response:
    return RedirectResponse(home_of(request), 303)


async def _no_page(_: Visit) -> Page:
    raise Refusal("not_found", "The console has no such page.", "Check the address.")
