"""The full-text index. It trails the log, so that writes do not pay for it, and is disposable."""

import unicodedata
from collections.abc import Iterable, Iterator

import msgspec

from intentd.store import log, search_terms
from intentd.store.connection import Connection
from intentd.store.log import EventRow

_EVENTS_PER_STEP = 500
_CHARACTERS_PER_STEP = 256 * 1024


def reset(db: Connection) -> None:
    db.renew_table("search_progress", "event_id INTEGER NOT NULL, unicode TEXT NOT NULL")
    db.run("INSERT INTO search_progress VALUES (0, ?)", (unicodedata.unidata_version,))
    db.renew_search_index()


def is_cut_alike(db: Connection) -> bool:
    """Another Python may know more letters, and so cut the same text into other terms."""
    return bool(db.value("SELECT unicode FROM search_progress") == unicodedata.unidata_version)


def indexed_through(db: Connection) -> int:
    return int(db.value("SELECT event_id FROM search_progress"))


def text_of(content: str) -> str:
    return search_terms.text_of(msgspec.json.decode(content).get("body"))


def index_more(db: Connection) -> int:
    """One short step, under the write lock so that it cannot miss a redaction."""
    through = indexed_through(db)
    sql = f"SELECT {log.COLUMNS} FROM events e WHERE event_id > ? ORDER BY event_id LIMIT ?"
    unindexed = map(EventRow._make, db.stream(sql, (through, _EVENTS_PER_STEP)))
    return _step(db, unindexed) or through


def index_all(db: Connection, rows: Iterator[EventRow]) -> None:
    reset(db)
    while _step(db, rows):
        pass


def _step(db: Connection, rows: Iterator[EventRow]) -> int:
    """The last event that it took, or 0."""
    through, characters, terms = 0, 0, []
    for count, row in enumerate(rows, 1):
        through = row.event_id
        if content := row.content:
            terms.append((through, search_terms.indexed(text_of(content))))
            characters += len(content)
        if characters > _CHARACTERS_PER_STEP or count == _EVENTS_PER_STEP:
            break
    if through:
        db.index_terms(terms)
        db.run("UPDATE search_progress SET event_id = ?", (through,))
    return through


def erase(db: Connection, rows: Iterable[EventRow]) -> None:
    through = indexed_through(db)
    db.erase_terms(
        (row.event_id, search_terms.indexed(text_of(content)))
        for row in rows
        if row.event_id <= through and (content := row.content)
    )


def is_behind(db: Connection) -> bool:
    return indexed_through(db) < log.head(db).event_id
