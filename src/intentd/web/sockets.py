"""A WebSocket on which only the broker speaks."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.web.shares import holder_of


async def speak(
    broker: Broker, socket: WebSocket, name: str, send: Callable[[], Coroutine[Any, Any, None]]
) -> None:
    """Accept, and run `send` until the socket closes. Meanwhile `name` counts as there."""
    speaker = await broker.readers.lookup(lambda state: state.require(Participant, name))
    socket.scope["state"]["connection"].claim(holder_of(speaker))
    await socket.accept()
    with broker.attendance.connected(name):
        sending = asyncio.create_task(send())
        try:
            while (await socket.receive())["type"] != "websocket.disconnect":
                pass
        finally:
            sending.cancel()
            with suppress(asyncio.CancelledError, WebSocketDisconnect):
                await sending
