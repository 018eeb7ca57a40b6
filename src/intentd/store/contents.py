"""All that a store holds and cannot make again, as rows that either engine takes."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from intentd.store import log
from intentd.store.connection import Connection, Row
from intentd.store.errors import StoreDamaged

# Each with the column by which it is ordered. The views and the search index come from the log.
TABLES = {
    "log_head": "event_id",
    "events": "event_id",
    "tokens": "token_hash",
    "passes": "pass_hash",
    "sightings": "participant",
    "blobs": "blob_id",
    "restored_inboxes": "participant",
    "phones": "person",
}
# An export may be passed on, and these hold secrets that work.
NOT_EXPORTED = ("phones",)


class Item(NamedTuple):
    table: str
    row: dict[str, Any]


class Contents(NamedTuple):
    format: int
    events: int
    items: Iterable[Item]


def of_event(row: log.EventRow) -> Item:
    """With its content as text, however that is stored."""
    return Item("events", dict(zip(log.COLUMN_NAMES, (*row[:-2], row.content), strict=True)))


def of_table(db: Connection, table: str) -> Iterator[Item]:
    if table == "events" and _packs(db):
        return map(of_event, log.everything(db))
    columns, key = db.columns(table), TABLES[table]
    rows: Iterator[Row]
    if table == "blobs":  # a page of them could be very large
        ids = db.stream("SELECT blob_id FROM blobs ORDER BY blob_id")
        rows = (db.rows("SELECT * FROM blobs WHERE blob_id = ?", each)[0] for each in ids)
    else:
        rows = db.stream(f"SELECT * FROM {table} ORDER BY {key}")
    return (Item(table, dict(zip(columns, row, strict=True))) for row in rows)


def insert(db: Connection, items: Iterable[Item]) -> None:
    """Into tables that are empty. Names come from a file, so only the store's own reach SQL."""
    statements: dict[tuple[str, ...], str] = {}
    packs = _packs(db)
    db.run("DELETE FROM log_head")
    for table, row in items:
        if (sql := statements.get(shape := (table, *row))) is None:
            if table not in TABLES or sorted(row) != sorted(db.columns(table)):
                raise StoreDamaged(f"A row does not fit the table {table[:60]!r}.")
            marks = ", ".join("?" * len(row))
            sql = statements[shape] = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})"
        if packs and table == "events" and isinstance(row["content"], str):
            row = row | {"content": log.stow(db, row["event_id"], row["content"])}
        db.run(sql, tuple(row.values()))


def _packs(db: Connection) -> bool:
    return "packed_contents" in db.tables()
