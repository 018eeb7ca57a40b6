"""`GET /ws`: notices that the token holder's inbox has news. Pulling the inbox stays the truth."""

from functools import partial

from starlette.websockets import WebSocket

from intentd.kernel import inboxes
from intentd.kernel.broker import Broker
from intentd.kernel.waiters import inbox_topic, tokens_topic
from intentd.protocol.problems import Refusal
from intentd.server.access import authenticate
from intentd.store.errors import StoreError
from intentd.subjects.participants.commands import welcome
from intentd.web import sockets
from intentd.web.guard import bearer_token, check_site
from intentd.web.replies import problem_response

_GOING_AWAY = 1001
_POLICY_VIOLATION = 1008
_TRY_AGAIN_LATER = 1013


async def serve_notices(broker: Broker, socket: WebSocket) -> None:
    headers = dict(socket.scope["headers"])
    token = bearer_token(headers)
    try:
        check_site(socket.scope, headers)
        holder = await authenticate(broker, token)
        await welcome(broker, holder)
    except (Refusal, StoreError) as error:
        await socket.send_denial_response(problem_response(error))
        return
    await sockets.speak(
        broker, socket, holder.name, partial(_send_notices, broker, socket, holder.name, token)
    )


async def _send_notices(broker: Broker, socket: WebSocket, name: str, token: str | None) -> None:
    announced = None
    with broker.waiters.listening(inbox_topic(name), tokens_topic(name)) as news:
        try:
            while not broker.waiters.closing:
                await authenticate(broker, token)
                newest = await inboxes.newest_unread(broker, name)
                if newest and newest != announced:
                    announced = newest
                    await socket.send_json(
                        {"kind": "inbox", "participant_id": name, "event_id": newest}
                    )
                await news.wait()
                news.clear()
            await socket.close(_GOING_AWAY)
        except Refusal as refusal:
            await socket.close(_POLICY_VIOLATION, refusal.code)
        except StoreError:
            await socket.close(_TRY_AGAIN_LATER, "store_unavailable")
