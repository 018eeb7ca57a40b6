"""One request to the broker, for callbacks and for work in the background.

The Python client takes longer to import than a callback may run. It also retries, starts a broker
that was stopped, and cannot be called back from a long-poll, and none of that is wanted here.
"""

# ruff: noqa: PTH118, PTH123
from __future__ import annotations

import json
import os
import socket
import time

from intentd.agents.window.records import home_folder
from intentd.remote import Place, login_of, tls_context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

ANSWER_SECONDS = 3.0

_TICK_SECONDS = 0.25


class Down(Exception):
    """No answer came."""


class Lost(Down):
    """The request may have been served all the same."""


class Silent(Lost):
    """The broker is there, but did not answer in time."""


class Abandoned(Down):
    """The caller stopped waiting."""


class Refused(Down):
    def __init__(self, status: int) -> None:
        super().__init__(f"the broker answered {status}")
        self.status = status


def call(
    token: str,
    method: str,
    target: str,
    body: dict[str, Any] | None = None,
    *,
    seconds: float = ANSWER_SECONDS,
    unless: Callable[[], bool] | None = None,
) -> dict[str, Any]:
    """`unless` is asked several times a second whether to hang up."""
    deadline = time.monotonic() + seconds
    try:
        connection, place = _connect(min(seconds, ANSWER_SECONDS))
        payload = b"" if body is None else json.dumps(body).encode()
        # In HTTP/1.0, no proxy may send the reply in chunks.
        head = (
            f"{method} {target} HTTP/1.0\r\nHost: {place.netloc}\r\n"
            f"Authorization: Bearer {token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(payload)}\r\n\r\n"
        )
        with connection:
            connection.sendall(head.encode() + payload)
            headers, _, content = _receive(connection, deadline, unless).partition(b"\r\n\r\n")
        status = int(headers[9:12])
        if status >= 300:
            raise Refused(status)
        return dict(json.loads(content))
    except TimeoutError:
        raise Silent from None
    except (FileNotFoundError, ProcessLookupError, ConnectionRefusedError) as error:
        raise Down(str(error)) from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Lost(str(error)) from None


def signal(
    token: str, name: str, *, seconds: float = ANSWER_SECONDS, **fields: Any
) -> dict[str, Any]:
    """`fields` are those of `WindowSignal`."""
    return call(token, "POST", "/window/signals", {"signal": name, **fields}, seconds=seconds)


def send(token: str, kind: str, body: dict[str, Any], **envelope: Any) -> dict[str, Any]:
    return call(token, "POST", "/intents", {"kind": kind, "body": body, **envelope})


def _brokers() -> tuple[list[str], str | None]:
    """Their URLs, and the private CA to trust."""
    url, login = os.environ.get("INTENTD_URL", "").strip(), login_of(home_folder())
    if login and (not url or url in login.urls):
        return [url] if url else login.urls, login.authority
    if not url:
        with open(os.path.join(home_folder(), "server.json"), "rb") as file:
            announced = json.load(file)
        os.kill(announced["pid"], 0)  # after a crash, the port may be another program's
        url = announced["url"]
    return [url], None


def _connect(seconds: float) -> tuple[socket.socket, Place]:
    urls, authority = _brokers()
    *others, last = map(Place, urls)
    for place in others:
        try:
            return _open(place, authority, seconds / len(urls)), place
        except OSError:
            continue
    return _open(last, authority, seconds / len(urls)), last


def _open(place: Place, authority: str | None, seconds: float) -> socket.socket:
    address = (place.host.encode(), place.port)  # as bytes, the name needs no IDNA codec
    connection = socket.create_connection(address, seconds)  # type: ignore[arg-type]
    if not place.secure:
        return connection
    return tls_context(authority).wrap_socket(connection, server_hostname=place.host)


def _receive(
    connection: socket.socket, deadline: float, unless: Callable[[], bool] | None
) -> bytes:
    received = bytearray()
    connection.settimeout(_TICK_SECONDS)
    while time.monotonic() < deadline:
        try:
            chunk = connection.recv(65536)
        except TimeoutError:
            if unless and unless():
                raise Abandoned from None
            continue
        if not chunk:
            return bytes(received)
        received += chunk
    raise TimeoutError
