"""Reading and acking an inbox."""

from collections.abc import Collection
from functools import partial
from itertools import islice

from intentd.kernel import all_event_queries, delivery, presenting
from intentd.kernel.all_records import Participant
from intentd.kernel.broker import Broker
from intentd.kernel.rights import keeps
from intentd.kernel.state import StoredState
from intentd.kernel.transaction import Transaction
from intentd.kernel.waiters import inbox_topic
from intentd.protocol import views
from intentd.protocol.problems import Refusal, not_found
from intentd.protocol.requests import InboxQuery
from intentd.subjects.gateway import hearing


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
        rows = all_event_queries.inbox(state.db, name, max(cursor, query.after))
        found = presenting.page(rows, query.limit, partial(presenting.event, state))
        return views.Inbox(items=found.items, cursor=cursor, more=found.more)

    inbox = await broker.waiters.until(
        inbox_topic(name),
        query.wait,
        lambda: broker.readers.lookup(look),
        lambda inbox: bool(inbox.items),
    )
    if name == reader.name and not query.peek:
        await hearing.note_items(broker, reader, inbox.items)
    return inbox


async def newest_unread(broker: Broker, name: str) -> int | None:
    def look(state: StoredState) -> int | None:
        return all_event_queries.newest_unread(
            state.db, name, delivery.cursor_of(state, name).acked
        )

    return await broker.readers.lookup(look)


async def ack(broker: Broker, reader: Participant, name: str, event_id: int) -> views.Cursor:
    if name != reader.name:
        raise _not_yours(reader, name, "ack")
    return views.Cursor(await broker.writer.write(partial(ack_in, name, event_id)))


def ack_in(name: str, event_id: int, transaction: Transaction) -> int:
    # Items of this same batch are not in SQL yet, which is right: nobody has seen them.
    newest_item = all_event_queries.newest_item(transaction.db, name)
    if entries := delivery.ack(transaction.state, name, event_id, newest_item):
        transaction.append(entries)
    return delivery.cursor_of(transaction.state, name).acked


def ack_items_in(name: str, event_ids: Collection[int], transaction: Transaction) -> None:
    """Ack these items, and leave the others unread."""
    transaction.flush()
    state = transaction.state
    rows = all_event_queries.inbox(transaction.db, name, delivery.cursor_of(state, name).acked)
    unread = [row.event_id for row in islice(rows, len(event_ids))]
    if entries := delivery.ack_items(state, name, event_ids, unread):
        transaction.append(entries)
