"""The routes of an inbox."""

from msgspec.structs import replace

from intentd.kernel import inboxes, restores
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.protocol import requests, views
from intentd.web.routes import Routes

routes = Routes()


@routes.on("GET", "/inbox/{participant}")
async def read_inbox(
    broker: Broker,
    caller: Participant,
    participant: str,
    query: requests.InboxQuery,
    seen_hash: str | None,
) -> views.Inbox:
    """What is not acked, oldest first. Reading consumes nothing.

    With `wait`, an empty inbox is held open until an item that wakes arrives.
    """
    after = await restores.inbox_start(broker, participant, query.after, seen_hash)
    inbox = await inboxes.read(broker, caller, participant, replace(query, after=after))
    if participant == caller.name:
        await restores.note_read(broker, participant, inbox)
    return inbox


@routes.on("POST", "/inbox/{participant}/ack")
async def ack_inbox(
    broker: Broker, caller: Participant, participant: str, body: requests.Ack, seen_hash: str | None
) -> views.Cursor:
    """Mark your items up to `event_id` as read: never backwards, nor past the newest."""
    through = await restores.ack_through(broker, participant, body.event_id, seen_hash)
    return await inboxes.ack(broker, caller, participant, through, alone=body.alone)
