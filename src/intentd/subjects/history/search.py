"""Searching what was written, and keeping the index up with the log."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from msgspec.structs import replace

from intentd.kernel import presenting
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.routing import known_project
from intentd.kernel.state import StoredState
from intentd.kernel.waiters import LOG
from intentd.protocol import views
from intentd.protocol.requests import SearchQuery
from intentd.store import log, search_index, search_terms
from intentd.store.connection import Connection
from intentd.store.errors import StoreError
from intentd.store.log import COLUMNS, EventRow
from intentd.store.search_index import text_of
from intentd.store.search_terms import Wanted
from intentd.store.select import Select
from intentd.subjects.history.reads import by_sender_and_time
from intentd.subjects.tasks.visible_events import only_visible_events

_QUIET_SECONDS = 2.0


async def find(broker: Broker, reader: Participant, query: SearchQuery) -> views.Page[views.Event]:
    wanted = Wanted(query.q)
    if not wanted.terms:
        return views.Page([], more=False)
    indexed, head = await broker.readers.lookup(
        lambda state: (search_index.indexed_through(state.db), log.head(state.db).event_id)
    )
    while indexed < head:
        indexed = await _index_more(broker)

    def look(state: StoredState) -> views.Page[views.Event]:
        within = replace(query, project=known_project(state, query.project))
        rows = _matching(state.db, reader, wanted, within)
        return presenting.page(rows, query.limit, partial(presenting.event, state))

    return await broker.readers.scan(look)


async def _index_more(broker: Broker) -> int:
    return await broker.writer.write(lambda transaction: search_index.index_more(transaction.db))


@asynccontextmanager
async def indexing(broker: Broker) -> AsyncIterator[None]:
    """Only while nothing else is being written, so that a search seldom has much to catch up."""

    async def follow_the_log() -> None:
        with broker.waiters.listening(LOG) as news:
            while True:
                news.clear()
                await asyncio.sleep(_QUIET_SECONDS)
                with suppress(StoreError):
                    while not news.is_set() and await broker.readers.lookup(
                        lambda state: search_index.is_behind(state.db)
                    ):
                        await _index_more(broker)
                await news.wait()

    following = asyncio.create_task(follow_the_log())
    try:
        yield
    finally:
        following.cancel()


def _matching(
    db: Connection, reader: Participant, wanted: search_terms.Wanted, query: SearchQuery
) -> Iterator[EventRow]:
    select = (
        Select(f"SELECT {COLUMNS} FROM search_index s CROSS JOIN events e")
        .where(*db.terms_match(wanted.terms))
        .where("e.event_id = s.rowid")
        .equal("e.project", query.project)
        .equal("e.task_id", query.task_id)
        .equal("e.kind", query.kind)
    )
    by_sender_and_time(select, query)
    rows = map(EventRow._make, only_visible_events(select, reader).page(db, "s.rowid", query))
    return (row for row in rows if (content := row.content) and wanted.is_in(text_of(content)))
