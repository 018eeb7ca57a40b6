"""Reading a request's body, within its limits of size and time."""

import asyncio
from collections.abc import Awaitable

from starlette.types import Receive, Scope

from intentd.protocol.problems import Refusal, invalid
from intentd.web.guard import Headers

BODY_SECONDS = 30


class ClientLeft(Exception):
    """There is nobody to answer."""


def read_body(
    scope: Scope, receive: Receive, headers: Headers, most_bytes: int
) -> Awaitable[bytes]:
    # Most bodies come with their head, and a timer for each would be a waste.
    read = _receive if "arrived" in scope["state"] else _receive_in_time
    return read(receive, headers, most_bytes)


async def _receive_in_time(receive: Receive, headers: Headers, most_bytes: int) -> bytes:
    try:
        async with asyncio.timeout(BODY_SECONDS):
            return await _receive(receive, headers, most_bytes)
    except TimeoutError:
        raise invalid(f"The body did not arrive in {BODY_SECONDS} s.") from None


async def _receive(receive: Receive, headers: Headers, most_bytes: int) -> bytes:
    _check_size(int(headers.get(b"content-length", 0)), most_bytes)
    body, more = bytearray(), True
    while more:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientLeft
        body += message["body"]
        _check_size(len(body), most_bytes)
        more = message.get("more_body", False)
    return bytes(body)


def _check_size(size_bytes: int, most_bytes: int) -> None:
    if size_bytes > most_bytes:
        raise Refusal(
            "too_large",
            f"The body is over the limit of {most_bytes} bytes.",
            "Put long content in a file, and send its path.",
        )
