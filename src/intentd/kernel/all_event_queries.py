"""Reading events: inboxes, replay and lineage."""

from collections.abc import Iterator
from typing import Any

from intentd.kernel.all_records import Participant
from intentd.kernel.all_visibility import only_visible_events
from intentd.protocol.requests import Paging, ReplayQuery
from intentd.store.connection import Connection
from intentd.store.log import COLUMNS, EventRow
from intentd.store.moments import to_us
from intentd.store.select import Select

# The items of one inbox, aliased `i`, that lie after a cursor and were not acked alone.
UNREAD = "i.participant = ? AND i.event_id > ? AND i.acked_alone = 0"


def inbox(db: Connection, name: str, after: int) -> Iterator[EventRow]:
    """Oldest first. Ids are given under the write lock, so nothing can later appear behind one."""
    sql = (
        f"SELECT {COLUMNS} FROM inbox i JOIN events e ON e.event_id = i.event_id "
        f"WHERE {UNREAD} ORDER BY i.event_id"
    )
    return map(EventRow._make, db.stream(sql, (name, after)))


def newest_waking_items(db: Connection, name: str, after: int) -> Iterator[EventRow]:
    sql = (
        f"SELECT {COLUMNS} FROM inbox i JOIN events e ON e.event_id = i.event_id "
        f"WHERE {UNREAD} AND i.wakes = 1 ORDER BY i.event_id DESC"
    )
    return map(EventRow._make, db.stream(sql, (name, after)))


def newest_item(db: Connection, name: str) -> int:
    return db.value("SELECT max(event_id) FROM inbox WHERE participant = ?", (name,)) or 0


def newest_unread(db: Connection, name: str, after: int) -> int | None:
    sql = f"SELECT i.event_id FROM inbox i WHERE {UNREAD} ORDER BY i.event_id DESC LIMIT 1"
    newest: int | None = db.value(sql, (name, after))
    return newest


def count_items(db: Connection, name: str, after: int, at_most: int) -> int:
    sql = f"SELECT 1 FROM inbox i WHERE {UNREAD} LIMIT ?"
    return int(db.value(f"SELECT count(*) FROM ({sql}) AS items", (name, after, at_most)))


def replay(db: Connection, reader: Participant, query: ReplayQuery) -> Iterator[EventRow]:
    """A task's events are those of its thread, so the caller has turned one id into the other."""
    select = Select(f"SELECT {COLUMNS} FROM events e").equal("e.thread_id", query.thread_id)
    # A thread is always the narrower filter; concatenating keeps the planner off the kind index.
    select.equal("e.kind || ''" if query.thread_id else "e.kind", query.kind)
    if query.since:
        select.where("e.created_at_us >= ?", to_us(query.since))
    if query.until:
        select.where("e.created_at_us <= ?", to_us(query.until))
    return map(EventRow._make, only_visible_events(select, reader).page(db, "e.event_id", query))


def newest_of_hook(db: Connection, hook_id: str) -> Iterator[EventRow]:
    sql = f"SELECT {COLUMNS} FROM events e WHERE hook_id = ? ORDER BY event_id DESC"
    return map(EventRow._make, db.stream(sql, (hook_id,)))


def can_see_any(db: Connection, reader: Participant, column: str, value: Any) -> bool:
    select = Select("SELECT 1 FROM events e").equal(f"e.{column}", value)
    return any(only_visible_events(select, reader).page(db, "e.event_id", Paging()))


def lineage(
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
