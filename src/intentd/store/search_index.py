"""The full-text index. It trails the log, so that writes do not pay for it, and is disposable."""

import msgspec

from intentd.store import log, search_terms
from intentd.store.connection import Connection

_EVENTS_PER_STEP = 500
_CHARACTERS_PER_STEP = 256 * 1024


def reset(db: Connection) -> None:
    db.renew_table("search_progress", "event_id INTEGER NOT NULL")
    db.run("INSERT INTO search_progress VALUES (0)")
    db.renew_search_index()


def indexed_through(db: Connection) -> int:
    return int(db.value("SELECT event_id FROM search_progress"))


def text_of(content: str) -> str:
    return search_terms.text_of(msgspec.json.decode(content).get("body"))


def index_more(db: Connection) -> int:
    """One short step, under the write lock so that it cannot miss a redaction."""
    through, characters, rows = indexed_through(db), 0, []
    sql = "SELECT event_id, content FROM events WHERE event_id > ? ORDER BY event_id LIMIT ?"
    unindexed = db.stream(sql, (through, _EVENTS_PER_STEP))
    for through, content in unindexed:
        if content:
            rows.append((through, search_terms.indexed(text_of(content))))
            if (characters := characters + len(content)) > _CHARACTERS_PER_STEP:
                break
    db.index_terms(rows)
    db.run("UPDATE search_progress SET event_id = ?", (through,))
    return through


def is_behind(db: Connection) -> bool:
    return indexed_through(db) < log.head(db).event_id
