"""Checking the hash chain and the views, and repairing the views. Neither needs a broker."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import zip_longest
from typing import Any

from msgspec import Struct

from intentd.protocol.facts import ContentPruned, EventRedacted
from intentd.store import log, schema, search_index
from intentd.store.connection import Connection, Location, Row
from intentd.store.errors import StoreDamaged
from intentd.store.log import EventRow
from intentd.store.schema import Fold
from intentd.store.sqlite import SqliteConnection
from intentd.store.views import VIEWS, View

Progress = Callable[[int, int], None]

EVENTS_PER_REPORT = 5000


class Audit(Struct, frozen=True, kw_only=True):
    """Keep `head` somewhere else to be able to show later that the log was not rewritten."""

    ok: bool
    events: int
    head: str
    redacted: int = 0
    log_faults: list[str] = []
    view_faults: list[str] = []


def verify(location: Location, fold: Fold, progress: Progress) -> Audit:
    """Reads one snapshot, so the broker may keep running."""
    with (
        closing(schema.open_for_reading(location)) as db,
        closing(SqliteConnection(None, create=True)) as scratch,
        db.snapshot(),
        scratch.writing(),
    ):
        chain = Chain(db, progress)
        log_faults, view_faults = db.physical_faults(), []
        try:
            fold(scratch, chain)
        except StoreDamaged as fault:
            log_faults.append(str(fault))
        else:
            tables = db.tables()
            differences = (_difference(view, tables, db, scratch) for view in VIEWS.values())
            view_faults = list(filter(None, differences))
    return chain.audit(log_faults, view_faults)


def rebuild(location: Location, fold: Fold, progress: Progress) -> Audit:
    """One transaction. A log that fails its check raises, and the views stay as they were."""
    with closing(schema.open_for_reading(location)) as db:
        db.prepare_to_write()
        with db.writing():
            chain = Chain(db, progress)
            fold(db, chain)
            search_index.reset(db)
    return chain.audit([], [])


class Chain:
    """The log's rows, each given out only once it has been checked."""

    def __init__(self, db: Connection, progress: Progress) -> None:
        self._db, self._progress = db, progress
        self._head = log.head(db)
        self._redacted = 0

    def __iter__(self) -> Iterator[EventRow]:
        last = log.Head(0, "")
        unexplained = bytearray(1)  # a byte for each event, since most may have been pruned
        for row in log.everything(self._db):
            _check(row, last)
            last = log.Head(row.event_id, row.hash)
            unexplained.append(row.redacted)
            self._redacted += row.redacted
            for erased in _erased_by(row):
                if 0 < erased < row.event_id:
                    unexplained[erased] = False
            if row.event_id % EVENTS_PER_REPORT == 0:
                self._progress(row.event_id, self._head.event_id)
            yield row
        if last != self._head:
            raise StoreDamaged(
                f"The log ends at event {last.event_id}, which is not its head "
                f"(event {self._head.event_id})."
            )
        if (first := unexplained.find(True)) > 0:
            raise StoreDamaged(f"Event {first} lost its content without a redaction.")

    def audit(self, log_faults: list[str], view_faults: list[str]) -> Audit:
        return Audit(
            ok=not (log_faults or view_faults),
            events=self._head.event_id,
            head=self._head.hash,
            redacted=self._redacted,
            log_faults=log_faults,
            view_faults=view_faults,
        )


def _erased_by(row: EventRow) -> tuple[int, ...]:
    if row.kind == ContentPruned.KIND and isinstance(it := log.to_entry(row).facts, ContentPruned):
        return it.events
    return (row.caused_by or 0,) if row.kind == EventRedacted.KIND else ()


def _check(row: EventRow, previous: log.Head) -> None:
    if row.event_id != previous.event_id + 1:
        raise StoreDamaged(f"Event {previous.event_id + 1} is missing from the log.")
    if log.chain_hash(previous.hash, row[: log.HASHED_COLUMNS]) != row.hash:
        raise StoreDamaged(f"Event {row.event_id} does not match its hash.")
    if row.plain is not None and (
        log.content_digest(str(row.salt), str(row.content)) != row.content_digest
    ):
        raise StoreDamaged(f"The content of event {row.event_id} does not match its digest.")


def _difference(
    view: View[Any], tables: set[str], stored: Connection, rebuilt: Connection
) -> str | None:
    if view.table not in tables:
        return f"The view `{view.table}` is missing."
    sql = f"SELECT {', '.join(view.derived)} FROM {view.table} ORDER BY {', '.join(view.key)}"
    try:
        for found, expected in zip_longest(stored.stream(sql), rebuilt.stream(sql)):
            if found != expected and not _same_record(view, found, expected):
                key = ", ".join(map(str, (expected or found)[: len(view.key)]))
                return f"The view `{view.table}` differs from the log, first at {key}."
    except StoreDamaged:
        return f"The view `{view.table}` is unreadable."
    return None


def _same_record(view: View[Any], found: Row | None, expected: Row | None) -> bool:
    """A record's JSON may leave out a default or spell it out."""
    if view.narrow or found is None or expected is None or found[:-1] != expected[:-1]:
        return False
    return bool(view.from_row(found[-1:]) == view.from_row(expected[-1:]))
