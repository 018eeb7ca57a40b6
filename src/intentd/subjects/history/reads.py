"""Reading the log: replay, threads and lineage."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec.structs import asdict, replace

from intentd.kernel import presenting
from intentd.kernel.broker import Broker
from intentd.kernel.delivery import receipt
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.waiters import LOG
from intentd.protocol import views
from intentd.protocol.names import LARGEST_ID, fold
from intentd.protocol.problems import not_found
from intentd.protocol.requests import Paging, ReplayQuery, SearchQuery
from intentd.store.connection import Connection
from intentd.store.log import COLUMNS, EventRow
from intentd.store.moments import to_us
from intentd.store.select import Select
from intentd.subjects.gateway import reads as gateway_reads
from intentd.subjects.gateway.records import CallerSession, Provider
from intentd.subjects.messages.records import Thread
from intentd.subjects.messages.rules import sees_thread
from intentd.subjects.standing_rules.records import StandingRule
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import thread_has_ended
from intentd.subjects.tasks.visible_events import only_visible_events
from intentd.subjects.workers.records import Worker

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
        rows = stored_events(state.db, reader, narrowed)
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
        rows = stored_events(state.db, reader, query)
        found = presenting.page(rows, paging.limit, partial(_with_receipts, state))
        return views.Thread(
            thread_id=thread_id,
            task_id=record.task_id,
            project=record.project,
            started_by=record.started_by,
            ended=thread_has_ended(state, record),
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
        if seed is None or not _can_see_any(state.db, reader, *seed):
            raise not_found("event, task, thread, approval, hook or request", identifier)
        rows = _lineage(state.db, reader, *seed, paging)
        return presenting.page(rows, paging.limit, partial(presenting.event, state))

    return await broker.readers.scan(look)


def _seed(state: StoredState, identifier: str) -> tuple[str, str | int] | None:
    """The column and value that pick out the events of any id."""
    if identifier.isascii() and identifier.isdigit():
        return "event_id", min(int(identifier[:20]), LARGEST_ID)
    prefix, _, number = identifier.partition("-")
    if number.isdecimal() and (column := _ID_COLUMNS.get(prefix)):
        return column, identifier
    worker = state.get(Worker, identifier)
    if task := state.get(Task, worker.task_id if worker else identifier):
        return "thread_id", task.thread_id
    if asked := gateway_reads.by_brokers_id(state, identifier):
        return "delegation_id", asked.delegation_id
    begun = (
        state.get(Participant, identifier)
        or state.get(CallerSession, identifier)
        or state.get(Provider, identifier)
        or state.get(StandingRule, identifier)
    )
    return ("event_id", begun.event_id) if begun else None


def stored_events(db: Connection, reader: Participant, query: ReplayQuery) -> Iterator[EventRow]:
    """A task's events are those of its thread, so the caller has turned one id into the other."""
    select = Select(f"SELECT {COLUMNS} FROM events e").equal("e.thread_id", query.thread_id)
    # A thread is always the narrower filter; concatenating keeps the planner off the kind index.
    select.equal("e.kind || ''" if query.thread_id else "e.kind", query.kind)
    by_sender_and_time(select, query)
    return map(EventRow._make, only_visible_events(select, reader).page(db, "e.event_id", query))


def by_sender_and_time(select: Select, query: ReplayQuery | SearchQuery) -> Select:
    select.equal("e.sender", query.sender)
    if query.since:
        select.where("e.created_at_us >= ?", to_us(query.since))
    if query.until:
        select.where("e.created_at_us <= ?", to_us(query.until))
    return select


def _can_see_any(db: Connection, reader: Participant, column: str, value: Any) -> bool:
    select = Select("SELECT 1 FROM events e").equal(f"e.{column}", value)
    return any(only_visible_events(select, reader).page(db, "e.event_id", Paging()))


def _lineage(
    db: Connection, reader: Participant, column: str, value: Any, paging: Paging
) -> Iterator[EventRow]:
    """The events with `value` in `column`, all that caused them, and all that they caused."""
    select = Select(
        f"""
        WITH RECURSIVE
          causes (event_id, caused_by) AS (
            SELECT event_id, caused_by FROM events WHERE {column} = ?
            UNION SELECT e.event_id, e.caused_by
            FROM causes c JOIN events e ON e.event_id = c.caused_by),
          consequences (event_id) AS (
            SELECT event_id FROM events WHERE {column} = ?
            UNION SELECT e.event_id FROM consequences c JOIN events e ON e.caused_by = c.event_id)
        SELECT {COLUMNS}
        FROM (SELECT event_id FROM causes UNION SELECT event_id FROM consequences) AS related
        CROSS JOIN events e""",
        value,
        value,
    ).where("e.event_id = related.event_id")
    # As a sum, the position cannot tempt a planner to walk the whole log in its order.
    rows = only_visible_events(select, reader).page(db, "related.event_id + 0", paging)
    return map(EventRow._make, rows)
