"""The routes of the collaboration core."""

import os

from msgspec.structs import replace

import intentd
from intentd.kernel import inboxes, restores, submit
from intentd.kernel.all_records import Participant
from intentd.kernel.broker import Broker
from intentd.kernel.rights import require_owner
from intentd.protocol import PROTOCOL_VERSION, requests, views
from intentd.protocol.decoding import to_intent
from intentd.protocol.intents import Envelope, Reply
from intentd.protocol.names import EventId
from intentd.subjects.approvals import reads as approval_reads
from intentd.subjects.history import reads as history_reads
from intentd.subjects.history import redaction
from intentd.subjects.overview import status
from intentd.subjects.participants import broker_participants
from intentd.subjects.tasks import reads as task_reads
from intentd.web.routes import Routes

routes = Routes()


@routes.on("POST", "/intents", status=201)
async def send_intent(broker: Broker, caller: Participant, body: Envelope) -> Reply:
    """Send an intent. A repeated `intent_id` gets 200 with the first reply."""
    return await submit.send(broker, caller, to_intent(body))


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
    return await inboxes.ack(broker, caller, participant, through)


@routes.on("GET", "/status")
async def read_status(broker: Broker, caller: Participant) -> views.Status:
    """Who is here, what each holds, and what waits for you."""
    return await status.read(broker, caller)


@routes.on("GET", "/tasks")
async def list_tasks(
    broker: Broker, caller: Participant, query: requests.TaskQuery
) -> views.Page[views.Task]:
    """List tasks. The status `active` is any that is not final."""
    return await task_reads.listing(broker, caller, query)


@routes.on("GET", "/tasks/{task_id}")
async def read_task(broker: Broker, caller: Participant, task_id: str) -> views.Task:
    """One task, with its submissions and what it waits on."""
    return await task_reads.get(broker, caller, task_id)


@routes.on("GET", "/approvals")
async def list_approvals(
    broker: Broker, caller: Participant, query: requests.ApprovalQuery
) -> views.Page[views.Approval]:
    """List approvals."""
    return await approval_reads.listing(broker, caller, query)


@routes.on("GET", "/approvals/{approval_id}")
async def read_approval(
    broker: Broker, caller: Participant, approval_id: str, query: requests.Wait
) -> views.Approval:
    """One approval. With `wait`, held open while it is pending; timing out changes nothing."""
    return await approval_reads.get(broker, caller, approval_id, query.wait)


@routes.on("GET", "/threads/{thread_id}")
async def read_thread(
    broker: Broker, caller: Participant, thread_id: str, query: requests.Paging
) -> views.Thread:
    """A thread's timeline, with each recipient's receipt."""
    return await history_reads.thread(broker, caller, thread_id, query)


@routes.on("GET", "/events/replay")
async def replay_events(
    broker: Broker, caller: Participant, query: requests.ReplayQuery, seen_hash: str | None
) -> views.Page[views.Event]:
    """The log, as far as you may read it. With `wait`, held open until an event matches."""
    if query.order == "oldest":
        query = replace(query, after=await restores.log_start(broker, query.after, seen_hash))
    return await history_reads.replay(broker, caller, query)


@routes.on("POST", "/events/{event_id}/redact")
async def redact_event(broker: Broker, caller: Participant, event_id: EventId) -> views.Redaction:
    """Erase an event's content from the store and the disk. For the owner."""
    return await redaction.redact(broker, caller, event_id)


@routes.on("GET", "/lineage/{id}")
async def read_lineage(
    broker: Broker, caller: Participant, id: str, query: requests.Paging
) -> views.Page[views.Event]:
    """The causes and consequences of any id, oldest first."""
    return await history_reads.lineage(broker, caller, id, query)


@routes.on("POST", "/participants", access="join", status=201)
async def register(
    broker: Broker, caller: Participant | None, body: requests.Registration
) -> views.Credentials:
    """Register a participant, with the owner's token or a join token.

    With a person's token or join token, it is an agent of theirs, named `PERSON.NAME`.
    """
    return await broker_participants.register(broker, caller, body)


@routes.on("GET", "/participants")
async def list_participants(
    broker: Broker, caller: Participant, query: requests.ParticipantQuery
) -> views.Page[views.Participant]:
    """List participants. Retired windows appear only under the status `retired` or `all`."""
    return await broker_participants.listing(broker, caller, query)


@routes.on("GET", "/participants/{participant}")
async def read_participant(
    broker: Broker, caller: Participant, participant: str
) -> views.Participant:
    """One participant."""
    return await broker_participants.get(broker, caller, participant)


@routes.on("PATCH", "/participants/{participant}")
async def change_participant(
    broker: Broker, caller: Participant, participant: str, body: requests.ParticipantChange
) -> views.Participant:
    """Replace a participant's roles or capabilities. For the owner."""
    return await broker_participants.change(broker, caller, participant, body)


@routes.on("POST", "/participants/{participant}/tokens", status=201)
async def issue_token(broker: Broker, caller: Participant, participant: str) -> views.Credentials:
    """Give a participant another token. For the owner or its person."""
    return await broker_participants.issue_token(broker, caller, participant)


@routes.on("DELETE", "/participants/{participant}/tokens")
async def revoke_tokens(broker: Broker, caller: Participant, participant: str) -> views.Participant:
    """Revoke all of a participant's tokens, and a person's agents'. For the owner or its person."""
    return await broker_participants.revoke_tokens(broker, caller, participant)


@routes.on("POST", "/participants/{participant}/adopt")
async def adopt(
    broker: Broker, caller: Participant, participant: str, body: requests.Adoption
) -> views.Participant:
    """Hand a participant's work and unread items to `into`. For the owner or their person."""
    return await broker_participants.adopt(broker, caller, participant, body.into)


@routes.on("GET", "/me")
async def read_self(broker: Broker, caller: Participant) -> views.Participant:
    """The token's holder."""
    return await broker_participants.get(broker, caller, caller.name)


@routes.on("POST", "/shutdown", status=202)
async def shut_down(broker: Broker, caller: Participant) -> views.Health:
    """Finish the requests in hand, then stop. For the owner."""
    require_owner(caller, "stop the broker")
    broker.stop_requested.set()
    return await read_health(broker)


@routes.on("GET", "/health", access="public")
async def read_health(broker: Broker) -> views.Health:
    """Whether the broker answers, and which one it is."""
    return views.Health(
        status="stopping" if broker.stop_requested.is_set() else "ok",
        version=intentd.__version__,
        protocol=PROTOCOL_VERSION,
        pid=os.getpid(),
    )
