"""The full-text index. It trails the log, so that writes do not pay for it, and is disposable."""

from collections.abc import Iterator

import msgspec

from intentd.kernel.all_records import Participant
from intentd.kernel.all_visibility import only_visible_events
from intentd.protocol.requests import SearchQuery
from intentd.store import log, search_terms
from intentd.store.connection import Connection
from intentd.store.log import COLUMNS, EventRow
from intentd.store.select import Select

_EVENTS_PER_STEP = 500
_CHARACTERS_PER_STEP = 256 * 1024


def reset(db: Connection) -> None:
    db.renew_table("search_progress", "event_id INTEGER NOT NULL")
    db.run("INSERT INTO search_progress VALUES (0)")
    db.renew_search_index()


def indexed_through(db: Connection) -> int:
    return int(db.value("SELECT event_id FROM search_progress"))


def _text(content: str) -> str:
    return search_terms.text_of(msgspec.json.decode(content).get("body"))


def index_more(db: Connection) -> int:
    """One short step, under the write lock so that it cannot miss a redaction."""
    through, characters, rows = indexed_through(db), 0, []
    sql = "SELECT event_id, content FROM events WHERE event_id > ? ORDER BY event_id LIMIT ?"
    unindexed = db.stream(sql, (through, _EVENTS_PER_STEP))
    for through, content in unindexed:
        if content:
            rows.append((through, search_terms.indexed(_text(content))))
            if (characters := characters + len(content)) > _CHARACTERS_PER_STEP:
                break
    db.index_terms(rows)
    db.run("UPDATE search_progress SET event_id = ?", (through,))
    return through


def is_behind(db: Connection) -> bool:
    return indexed_through(db) < log.head(db).event_id


def matching(
    db: Connection, reader: Participant, wanted: search_terms.Wanted, query: SearchQuery
) -> Iterator[EventRow]:
    select = (
        Select(f"SELECT {COLUMNS} FROM search_index s CROSS JOIN events e")
        .where(*db.terms_match(wanted.terms))
        .where("e.event_id = s.rowid")
        .equal("e.project", query.project)
        .equal("e.task_id", query.task_id)
        .equal("e.kind", query.kind)
        .equal("e.sender", query.sender)
    )
    rows = map(EventRow._make, only_visible_events(select, reader).page(db, "s.rowid", query))
    return (row for row in rows if row.content and wanted.is_in(_text(row.content)))
