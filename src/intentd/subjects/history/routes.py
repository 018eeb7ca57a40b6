"""The routes that read, search, redact and prune the log."""

from msgspec.structs import replace

from intentd.kernel import restores
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.rights import require_owner
from intentd.protocol import requests, views
from intentd.protocol.names import EventId
from intentd.protocol.pruning import Pruned, Pruning, StoreSize
from intentd.protocol.requests import SearchQuery
from intentd.store import log
from intentd.subjects.history import pruning, redaction, search
from intentd.subjects.history import reads as history_reads
from intentd.web.routes import Routes

routes = Routes()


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


@routes.on("POST", "/prunings")
async def prune_store(broker: Broker, caller: Participant, body: Pruning) -> Pruned:
    """Erase some old tool results, prompts, check output and diffs. For the owner."""
    return await pruning.step(broker, caller, body)


@routes.on("GET", "/store-size")
async def read_store_size(broker: Broker, caller: Participant) -> StoreSize:
    """How large the store is on its disk. For the owner."""
    require_owner(caller, "measure the store")
    return await broker.readers.scan(
        lambda state: StoreSize(
            events=log.head(state.db).event_id, size_bytes=state.db.size_bytes()
        )
    )


@routes.on("GET", "/lineage/{id}")
async def read_lineage(
    broker: Broker, caller: Participant, id: str, query: requests.Paging
) -> views.Page[views.Event]:
    """The causes and consequences of any id, oldest first."""
    return await history_reads.lineage(broker, caller, id, query)


@routes.on("GET", "/search")
async def search_events(
    broker: Broker, caller: Participant, query: SearchQuery
) -> views.Page[views.Event]:
    """The events that you may read whose text has every word of `q`, newest first."""
    return await search.find(broker, caller, query)
