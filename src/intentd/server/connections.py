"""Bounds on each connection, so that a slow or flooding client costs others nothing."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from intentd.server import bodies
from intentd.server.site import Site

HEAD_SECONDS = 10.0
IDLE_SECONDS = 75.0
UNREAD_REPLY_SECONDS = 60.0
MOST_HEAD_BYTES = 32 * 1024
MOST_QUEUED_REQUESTS = 100

# The endpoint's own refusal of a slow body says more, so it comes first.
_BODY_GRACE_SECONDS = 5


class BoundedProtocol(HttpToolsProtocol):
    """`newcomers` are the connections that have yet to send a whole head, oldest first."""

    def __init__(
        self, site: Site, newcomers: dict["BoundedProtocol", None], most: int, **uvicorn: Any
    ) -> None:
        super().__init__(app_state={"site": site}, **uvicorn)
        self._dropped, self._newcomers, self._most = site.meter.dropped, newcomers, most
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
        if len(self.connections) > self._most and not self._make_room():
            self._refuse(503, "full")
            return
        self._newcomers[self] = None
        self._start_timer()

    def _make_room(self) -> bool:
        """At the limit, a connection that is silent, or that we are waiting for, gives way."""
        idle = (
            each
            for each in self.connections
            if isinstance(each, BoundedProtocol)
            and (each._is_answered or each._timer or each._reply_timer)
        )
        if spare := next(iter(self._newcomers), None) or next(idle, None):
            spare.drop("full")
        return spare is not None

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
        self._is_between_requests = True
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
            self._newcomers.pop(self, None)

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
