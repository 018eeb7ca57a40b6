"""Reading the log: replay, threads and lineage."""

from functools import partial

from msgspec.structs import asdict, replace

from intentd.kernel import all_event_queries, presenting
from intentd.kernel.all_records import Participant, Task, Thread
from intentd.kernel.broker import Broker
from intentd.kernel.delivery import receipt
from intentd.kernel.rights import sees_thread
from intentd.kernel.state import StoredState
from intentd.kernel.waiters import LOG
from intentd.protocol import views
from intentd.protocol.names import LARGEST_ID, fold
from intentd.protocol.problems import not_found
from intentd.protocol.requests import Paging, ReplayQuery
from intentd.store.log import EventRow
from intentd.subjects.gateway import reads as gateway_reads
from intentd.subjects.gateway.records import Provider, Session
from intentd.subjects.messages.rules import has_ended

_ID_COLUMNS = {"th": "thread_id", "a": "approval_id", "h": "hook_id"}


async def replay(
    broker: Broker, reader: Participant, query: ReplayQuery
) -> views.Page[views.Event]:
    def look(state: StoredState) -> views.Page[views.Event]:
        narrowed = query
        if query.task_id:
            task = state.get(Task, query.task_id)
            if task is None or query.thread_id not in (None, task.thread_id):
                return views.Page([], more=False)
            narrowed = replace(query, thread_id=task.thread_id)
        rows = all_event_queries.replay(state.db, reader, narrowed)
        return presenting.page(rows, query.limit, partial(presenting.event, state))

    return await broker.waiters.until(
        LOG, query.wait, lambda: broker.readers.scan(look), lambda found: bool(found.items)
    )


async def thread(
    broker: Broker, reader: Participant, thread_id: str, paging: Paging
) -> views.Thread:
    def look(state: StoredState) -> views.Thread:
        record = state.get(Thread, thread_id)
        if record is None or not sees_thread(reader, record):
            raise not_found("thread", thread_id)
        query = ReplayQuery(thread_id=thread_id, **asdict(paging))
        rows = all_event_queries.replay(state.db, reader, query)
        found = presenting.page(rows, paging.limit, partial(_with_receipts, state))
        return views.Thread(
            thread_id=thread_id,
            task_id=record.task_id,
            project=record.project,
            started_by=record.started_by,
            ended=has_ended(state, record),
            items=found.items,
            more=found.more,
        )

    return await broker.readers.scan(look)


def _with_receipts(state: StoredState, row: EventRow) -> views.ThreadEvent:
    event = presenting.event(state, row)
    receipts = {name: receipt(state, name, row.event_id) for name in event.recipients}
    return views.ThreadEvent(**asdict(event), receipts=receipts)


async def lineage(
    broker: Broker, reader: Participant, identifier: str, paging: Paging
) -> views.Page[views.Event]:
    def look(state: StoredState) -> views.Page[views.Event]:
        seed = _seed(state, fold(identifier))
        if seed is None and (asked := gateway_reads.by_any_key(state, reader, identifier)):
            seed = "delegation_id", asked.delegation_id
        if seed is None or not all_event_queries.can_see_any(state.db, reader, *seed):
            raise not_found("event, task, thread, approval, hook or request", identifier)
        rows = all_event_queries.lineage(state.db, reader, *seed, paging)
        return presenting.page(rows, paging.limit, partial(presenting.event, state))

    return await broker.readers.scan(look)


def _seed(state: StoredState, identifier: str) -> tuple[str, str | int] | None:
    """The column and value that pick out the events of any id."""
    if identifier.isascii() and identifier.isdigit():
        return "event_id", min(int(identifier[:20]), LARGEST_ID)
    prefix, _, number = identifier.partition("-")
    if number.isdecimal() and (column := _ID_COLUMNS.get(prefix)):
        return column, identifier
    if task := state.get(Task, identifier):
        return "thread_id", task.thread_id
    if asked := gateway_reads.by_brokers_id(state, identifier):
        return "delegation_id", asked.delegation_id
    begun = (
        state.get(Participant, identifier)
        or state.get(Session, identifier)
        or state.get(Provider, identifier)
    )
    return ("event_id", begun.event_id) if begun else None
