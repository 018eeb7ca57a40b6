"""Reading and acking an inbox."""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice

from intentd.kernel import delivery, presenting
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.rights import keeps
from intentd.kernel.state import StoredState
from intentd.kernel.submit import anyone, submit
from intentd.kernel.transaction import Transaction
from intentd.kernel.waiters import inbox_topic
from intentd.protocol import views
from intentd.protocol.problems import Refusal, not_found
from intentd.protocol.requests import InboxQuery
from intentd.store.connection import Connection
from intentd.store.log import COLUMNS, EventRow


def _not_yours(reader: Participant, name: str, verb: str) -> Refusal:
    return Refusal(
        "not_permitted",
        f"Only {name} may {verb} that inbox.",
        f"Yours is the inbox of {reader.name}.",
    )


async def read(broker: Broker, reader: Participant, name: str, query: InboxQuery) -> views.Inbox:
    def look(state: StoredState) -> views.Inbox:
        if name != reader.name:
            other = state.get(Participant, name)
            if not keeps(reader, other):
                raise _not_yours(reader, name, "read")
            if other is None:
                raise not_found("participant", name)
        cursor = delivery.cursor_of(state, name).acked
        rows = unread_items(state.db, name, max(cursor, query.after))
        found = presenting.page(rows, query.limit, partial(presenting.event, state))
        return views.Inbox(items=found.items, cursor=cursor, more=found.more)

    inbox = await broker.waiters.until(
        inbox_topic(name),
        query.wait,
        lambda: broker.readers.lookup(look),
        lambda inbox: bool(inbox.items),
    )
    if name == reader.name and not query.peek:
        for each in broker.lifecycles:
            await each.after_reading_inbox(broker, reader, inbox.items)
    return inbox


async def newest_unread(broker: Broker, name: str) -> int | None:
    def look(state: StoredState) -> int | None:
        return _newest_unread(state.db, name, delivery.cursor_of(state, name).acked)

    return await broker.readers.lookup(look)


async def ack(
    broker: Broker, reader: Participant, name: str, event_id: int, *, alone: bool = False
) -> views.Cursor:
    if name != reader.name:
        raise _not_yours(reader, name, "ack")
    job = partial(_ack_alone_in if alone else ack_in, name, event_id)
    return views.Cursor(await submit(broker, reader, "ack", job, may=anyone, cost=0))


def ack_in(name: str, event_id: int, transaction: Transaction) -> int:
    # Items of this same batch are not in SQL yet, which is right: nobody has seen them.
    newest_item = newest_item_id(transaction.db, name)
    if entries := delivery.ack(transaction.state, name, event_id, newest_item):
        transaction.append(entries)
    return delivery.cursor_of(transaction.state, name).acked


def _ack_alone_in(name: str, event_id: int, transaction: Transaction) -> int:
    ack_items_in(name, [event_id], transaction)
    return delivery.cursor_of(transaction.state, name).acked


def ack_items_in(name: str, event_ids: Collection[int], transaction: Transaction) -> None:
    """Ack these items, and leave the others unread."""
    transaction.flush()
    state = transaction.state
    rows = unread_items(transaction.db, name, delivery.cursor_of(state, name).acked)
    unread = [row.event_id for row in islice(rows, len(event_ids))]
    if entries := delivery.ack_items(state, name, event_ids, unread):
        transaction.append(entries)


# The items of one inbox, aliased `i`, that lie after a cursor and were not acked alone.
UNREAD = "i.participant = ? AND i.event_id > ? AND i.acked_alone = 0"


def unread_items(db: Connection, name: str, after: int) -> Iterator[EventRow]:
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


def newest_item_id(db: Connection, name: str) -> int:
    return db.value("SELECT max(event_id) FROM inbox WHERE participant = ?", (name,)) or 0


def _newest_unread(db: Connection, name: str, after: int) -> int | None:
    sql = f"SELECT i.event_id FROM inbox i WHERE {UNREAD} ORDER BY i.event_id DESC LIMIT 1"
    newest: int | None = db.value(sql, (name, after))
    return newest


def count_items(db: Connection, name: str, after: int, at_most: int) -> int:
    sql = f"SELECT 1 FROM inbox i WHERE {UNREAD} LIMIT ?"
    return int(db.value(f"SELECT count(*) FROM ({sql}) AS items", (name, after, at_most)))
