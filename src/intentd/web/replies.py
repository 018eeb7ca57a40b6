"""Writing a value, or whatever went wrong, as a response."""

import logging
import math
from typing import Any
from urllib.parse import quote

import msgspec
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from intentd.protocol.problems import Refusal
from intentd.store.errors import StoreDamaged, StoreError
from intentd.web.whole_replies import send_json_at_once

_encode = msgspec.json.Encoder().encode

logger = logging.getLogger(__name__)


class _JsonResponse(Response):
    """Nearly every request ends in one. It takes no further headers."""

    body: bytes

    def __init__(self, body: bytes, status: int) -> None:
        self.body, self.status_code = body, status

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not send_json_at_once(send, self.status_code, self.body):
            plain = Response(self.body, self.status_code, media_type="application/json")
            await plain(scope, receive, send)


def json_response(value: Any, status: int = 200) -> Response:
    return _JsonResponse(_encode(value), status)


def download(name: str, data: bytes) -> Response:
    """Whatever it holds, a browser saves it and does not run it."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(data, headers=headers, media_type="application/octet-stream")


def problem_response(error: Exception) -> Response:
    refusal = as_refusal(error)
    headers = {}
    if refusal.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    elif refusal.status in (429, 503):
        headers["Retry-After"] = str(math.ceil(refusal.extra.get("retry_after_seconds", 1)))
    elif refusal.status == 405:
        headers["Allow"] = ", ".join(refusal.extra["allowed"])
    problem = _encode(refusal.to_problem())
    return Response(problem, refusal.status, headers, "application/problem+json")


def as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, StoreError):
        logger.warning("%s", error)
        hint = "Send it again, with the same intent_id, in a moment."
        if isinstance(error, StoreDamaged):
            hint = "The store needs checking and repair; tell the user."
        return Refusal("store_unavailable", str(error), hint)
    logger.error("A request failed", exc_info=error)
    return Refusal(
        "internal_error",
        f"The broker hit a bug ({type(error).__name__}); its log has the details.",
        "Tell the user. Sending it again with the same intent_id is safe.",
    )
