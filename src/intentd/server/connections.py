"""Bounds on each connection, so that a slow or flooding client costs others nothing."""

import asyncio
import json
import socket
import ssl
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from intentd.protocol.problems import Refusal
from intentd.web import bodies
from intentd.web.shares import Holder, Shares
from intentd.web.site import Site

HEAD_SECONDS = 10.0
IDLE_SECONDS = 75.0
UNREAD_REPLY_SECONDS = 60.0
MOST_HEAD_BYTES = 32 * 1024
MOST_QUEUED_REQUESTS = 100

# The endpoint's own refusal of a slow body says more, so it comes first.
_BODY_GRACE_SECONDS = 5
_HEAD_SECONDS_WHEN_FULL = 2.0
_ACCEPT_AGAIN_SECONDS = 0.05

_PROBLEM = json.dumps(
    Refusal(
        "rate_limited",
        "The broker has no connection to spare, and you are among those who hold the most.",
        "Keep one long-poll open at a time.",
        retry_after_seconds=1,
    ).to_problem()
).encode()
_TOO_MANY = (
    b"%bcontent-type: application/problem+json\r\ncontent-length: %d\r\nretry-after: 1\r\n"
    b"connection: close\r\n\r\n%b" % (STATUS_LINE[429], len(_PROBLEM), _PROBLEM)
)


class BoundedProtocol(HttpToolsProtocol):
    """A request finds its `connection` in its scope's state, to `claim` it for its token."""

    def __init__(self, site: Site, shares: Shares, **uvicorn: Any) -> None:
        super().__init__(app_state={"site": site, "connection": self}, **uvicorn)
        self._dropped, self._shares = site.meter.dropped, shares
        self._is_upgraded = False
        self._head_bytes_left: int | None = MOST_HEAD_BYTES  # None while a body arrives
        self._is_between_requests = False
        self._bytes_since_body = 0  # trailers, which the parser keeps as it does a head
        self._timer: asyncio.TimerHandle | None = None
        self._reply_timer: asyncio.TimerHandle | None = None
        self._idle_timer: asyncio.TimerHandle | None = None
        self._answered_at = 0.0
        # Of the request that is being served, which the endpoint reads and adds to.
        self._notes: dict[str, Any] = {}

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._shares.enter(self)
        if self._shares.is_full:
            self._timer = self.loop.call_later(_HEAD_SECONDS_WHEN_FULL, self._refuse, 503, "full")
        else:
            self._start_timer()

    def claim(self, holder: Holder) -> None:
        self._shares.claim(self, holder)

    @property
    def is_spare(self) -> bool:
        return not self._is_upgraded and bool(self._is_answered or self._timer or self._reply_timer)

    def give_way(self) -> None:
        """A long-poll that only reads is told why. Any other request may have had its effect."""
        cycle = None if self._is_upgraded else self.cycle
        is_reading = cycle and cycle.scope["method"] == "GET" and not cycle.response_started
        if cycle and is_reading and "waiter" in self._notes:
            cycle.disconnected = True
            self.transport.write(_TOO_MANY)
            self.transport.close()
            self._forget("full")
        else:
            self.drop("full")

    def data_received(self, data: bytes) -> None:
        self._is_between_requests = False
        left = self._head_bytes_left
        if left is not None and len(data) > left:
            self._head_bytes_left = 0
            super().data_received(data[:left])
            if self._head_bytes_left == 0:
                self._refuse(431, "large_head")
            elif self in self.connections and not self.transport.is_closing():
                self.data_received(data[left:])
            return
        if left is not None:
            self._head_bytes_left = left - len(data)
        else:
            self._bytes_since_body += len(data)
        super().data_received(data)
        if self._bytes_since_body > MOST_HEAD_BYTES:
            self.drop("large_head")
        elif len(self.pipeline) > MOST_QUEUED_REQUESTS:
            self.drop("unread_replies")
        elif not self._is_between_requests and self._timer is None:
            self._start_timer()

    def on_message_begin(self) -> None:
        self._is_between_requests = False
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes_left = None
        self._stop_timer()
        super().on_headers_complete()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        """uvicorn would forget the task in a callback, which is one more step of the loop."""
        self._notes = cycle.scope["state"]
        self.tasks.add(self.loop.create_task(self._serve(cycle, app)))

    async def _serve(self, cycle: RequestResponseCycle, app: Any) -> None:
        try:
            await cycle.run_asgi(app)
        finally:
            self.tasks.discard(asyncio.current_task())

    def on_body(self, body: bytes) -> None:
        self._bytes_since_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._bytes_since_body = 0
        self._head_bytes_left, self._is_between_requests = MOST_HEAD_BYTES, True
        self.scope["state"]["arrived"] = True
        self._stop_timer()
        if self.flow.read_paused and not self.pipeline:  # or a hang-up would go unnoticed
            self.flow.resume_reading()
        super().on_message_complete()

    @property
    def _is_answered(self) -> bool:
        return self.cycle is not None and self.cycle.response_complete

    def on_response_complete(self) -> None:
        """uvicorn would start a timer after each reply, and stop it at each request."""
        if self.pipeline or self.transport.is_closing():
            super().on_response_complete()
            return
        self.flow.resume_reading()
        self._answered_at = self.loop.time()
        if self._idle_timer is None:
            self._idle_timer = self.loop.call_later(IDLE_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        self._idle_timer = None
        if not self._is_answered:
            return
        left = self._answered_at + IDLE_SECONDS - self.loop.time()
        if left > 0 or self._timer:
            self._idle_timer = self.loop.call_later(max(left, 1), self._close_if_idle)
        else:
            self.transport.close()

    def _stop_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()

    def handle_websocket_upgrade(self) -> None:
        self._is_between_requests = self._is_upgraded = True
        self._stop_idle_timer()
        super().handle_websocket_upgrade()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._reply_timer = self.loop.call_later(UNREAD_REPLY_SECONDS, self.drop, "unread_replies")

    def resume_writing(self) -> None:
        super().resume_writing()
        self._stop_reply_timer()

    def _stop_reply_timer(self) -> None:
        if self._reply_timer:
            self._reply_timer.cancel()
            self._reply_timer = None

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        self._stop_reply_timer()
        self._stop_idle_timer()
        self.release()
        super().connection_lost(exc)
        self._notes["left"] = True
        if waiter := self._notes.get("waiter"):
            waiter.cancel()

    def _start_timer(self) -> None:
        in_body = self._head_bytes_left is None
        seconds = bodies.BODY_SECONDS + _BODY_GRACE_SECONDS if in_body else HEAD_SECONDS
        self._timer = self.loop.call_later(seconds, self.drop, "slow")

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _refuse(self, status: int, reason: str) -> None:
        self.transport.write(
            STATUS_LINE[status] + b"content-length: 0\r\nconnection: close\r\n\r\n"
        )
        self.transport.close()
        self._forget(reason)

    def drop(self, reason: str) -> None:
        self.transport.abort()
        self._forget(reason)

    def _forget(self, reason: str) -> None:
        self._dropped[reason] += 1
        self._stop_timer()
        self.connections.discard(self)
        self.release()

    def release(self) -> None:
        self._shares.leave(self)


class BoundedWebSocket(WebSocketsSansIOProtocol):
    """It keeps the place of the connection that it grew out of."""

    def connection_lost(self, exc: Exception | None) -> None:
        self.app_state["connection"].release()
        super().connection_lost(exc)


async def accept_tls(
    listener: socket.socket,
    tls: ssl.SSLContext,
    shares: Shares,
    protocol: Callable[[], BoundedProtocol],
) -> None:
    """The loop could accept these unseen, but then silent clients would use up our files."""
    listener.setblocking(False)
    while True:
        try:
            accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
        except OSError:  # such as for a client that has left already, or for want of a file
            await asyncio.sleep(_ACCEPT_AGAIN_SECONDS)
        else:
            shares.enter(_Handshake(accepted, tls, shares, protocol))
            await asyncio.sleep(0)  # or a flood would keep the loop here


class _Handshake:
    is_spare = True

    def __init__(
        self,
        accepted: socket.socket,
        tls: ssl.SSLContext,
        shares: Shares,
        protocol: Callable[[], BoundedProtocol],
    ) -> None:
        self._socket, self._shares = accepted, shares
        self._shaking = asyncio.create_task(self._shake(tls, protocol))

    async def _shake(self, tls: ssl.SSLContext, protocol: Callable[[], BoundedProtocol]) -> None:
        try:
            await asyncio.get_running_loop().connect_accepted_socket(
                protocol,
                self._socket,
                ssl=tls,
                ssl_handshake_timeout=HEAD_SECONDS,
                # An idle client never answers the goodbye, and would hold up the broker's stop.
                ssl_shutdown_timeout=1.0,
            )
        except OSError:
            self._socket.close()
        finally:
            self._shares.leave(self)

    def give_way(self) -> None:
        self._shares.leave(self)
        self._shaking.cancel()
