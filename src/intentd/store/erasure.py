"""Taking events' content out of the tables. `Connection.scrub` then takes it off the disk."""

from collections.abc import Iterable

from intentd.store import search_index
from intentd.store.connection import Connection
from intentd.store.log import EventRow


def erase_content(db: Connection, rows: Iterable[EventRow]) -> None:
    """`rows` are as they stand in this transaction, since the index needs their words again."""
    whole = sorted({row.event_id: row for row in rows if row.plain is not None}.values())
    search_index.erase(db, whole)
    ids = [(row.event_id,) for row in whole]
    db.run_many("UPDATE events SET content = NULL, salt = NULL WHERE event_id = ?", ids)
    db.run_many("DELETE FROM packed_contents WHERE event_id = ?", ids)
