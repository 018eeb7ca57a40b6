"""Telling open pages to look again.

This is a WebSocket because a browser allows a server only six other connections, across all tabs.
"""

import asyncio
from contextlib import suppress
from functools import partial

from starlette.websockets import WebSocket

from intentd.console import reads, sign_in
from intentd.kernel.broker import Broker
from intentd.kernel.waiters import LOG
from intentd.protocol.problems import Refusal
from intentd.store.errors import StoreError
from intentd.web import sockets
from intentd.web.replies import problem_response

# However busy the broker is, a page is drawn again no more often than this.
_REST_SECONDS = 0.5
# Presence and the time left change without any event. Silence also tells a page that it is cut off.
_HEARTBEAT_SECONDS = 15


async def serve(broker: Broker, socket: WebSocket) -> None:
    try:
        sign_in.check_origin(socket)
        reader = await sign_in.reader_of(broker, socket)
    except (Refusal, StoreError) as error:
        await socket.send_denial_response(problem_response(error))
        return
    await sockets.speak(broker, socket, reader.name, partial(_send_news, broker, socket))


async def _send_news(broker: Broker, socket: WebSocket) -> None:
    with broker.waiters.listening(LOG) as news, suppress(Refusal, StoreError):
        while not broker.waiters.closing:
            news.clear()
            reader = await sign_in.reader_of(broker, socket)
            await socket.send_json({"waiting": await reads.waiting_event_ids(broker, reader)})
            await asyncio.sleep(_REST_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(_HEARTBEAT_SECONDS):
                    await news.wait()
    await socket.close()
