"""The stored form of an event, and the hash chain."""

import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar

import msgspec

from intentd.protocol.facts import FACTS, Facts
from intentd.protocol.intents import Priority
from intentd.store import packing
from intentd.store.connection import Connection
from intentd.store.entries import Entry
from intentd.store.errors import StoreDamaged
from intentd.store.moments import from_us, to_us

F = TypeVar("F", bound=Facts)

_encode = msgspec.json.Encoder().encode
_decode_names = msgspec.json.Decoder(tuple[str, ...]).decode


class EventRow(NamedTuple):
    event_id: int
    kind: str
    sender: str
    recipients: str
    created_at_us: int
    priority: Priority
    wakes: int
    private: int
    project: str | None
    task_id: str | None
    thread_id: str | None
    approval_id: str | None
    hook_id: str | None
    delegation_id: str | None
    caused_by: int | None
    quotes: int | None
    intent_id: str | None
    intent_digest: str | None
    facts: str
    content_digest: str | None
    hash: str
    salt: str | None
    plain: str | None
    packed: bytes | None = None

    @property
    def content(self) -> str | None:
        """Large content is unpacked at each use."""
        if self.plain == packing.ELSEWHERE:
            return packing.unpack(self.event_id, self.packed)
        return self.plain

    @property
    def redacted(self) -> bool:
        return self.content_digest is not None and self.plain is None

    @property
    def recipient_names(self) -> tuple[str, ...]:
        return _decode_names(self.recipients)


class Head(msgspec.Struct, frozen=True):
    event_id: int
    hash: str


class Origin(msgspec.Struct, frozen=True):
    """What an intent adds to its event. `digest` covers all of the intent but its `content`."""

    intent_id: str | None = None
    digest: str | None = None
    content: str | None = None


HASHED_COLUMNS = EventRow._fields.index("hash")
# Those of the table `events`.
COLUMN_NAMES = (*EventRow._fields[:-2], "content")
_ENTRY_COLUMNS = ", ".join(f"e.{name}" for name in COLUMN_NAMES[: HASHED_COLUMNS + 1])
_WITHOUT_CONTENT = f"{_ENTRY_COLUMNS}, NULL, NULL"
COLUMNS = (
    f"{_ENTRY_COLUMNS}, e.salt, e.content, CASE WHEN e.content = '' "
    "THEN (SELECT data FROM packed_contents p WHERE p.event_id = e.event_id) END"
)
_BY_INTENT = f"SELECT {COLUMNS} FROM events e WHERE intent_id = ? AND sender = ?"
_INSERT = f"INSERT INTO events VALUES ({', '.join('?' * len(COLUMN_NAMES))})"
_INSERT_PACKED = "INSERT INTO packed_contents VALUES (?, ?)"


def chain_hash(previous: str, hashed_columns: Sequence[Any]) -> str:
    return sha256(_encode((previous, *hashed_columns))).hexdigest()


def content_digest(salt: str, content: str) -> str:
    """Salted, so that a short secret cannot be guessed from the digest that outlives it."""
    return sha256((salt + content).encode()).hexdigest()


def seal(entry: Entry, previous_hash: str, origin: Origin) -> EventRow:
    salt = digest = None
    if origin.content is not None:
        salt = os.urandom(16).hex()
        digest = content_digest(salt, origin.content)
    hashed = (
        entry.event_id,
        entry.facts.KIND,
        entry.sender,
        _encode(entry.recipients).decode(),
        to_us(entry.at),
        entry.priority,
        int(entry.wakes),
        int(entry.private),
        entry.project,
        entry.task_id,
        entry.thread_id,
        entry.approval_id,
        entry.hook_id,
        entry.delegation_id,
        entry.caused_by,
        entry.quotes,
        origin.intent_id,
        origin.digest,
        _encode(entry.facts).decode(),
        digest,
    )
    return EventRow(*hashed, chain_hash(previous_hash, hashed), salt, origin.content)


def to_entry(row: EventRow) -> Entry:
    try:
        facts = msgspec.json.decode(row.facts, type=FACTS[row.kind])
    except (KeyError, msgspec.DecodeError) as error:
        raise StoreDamaged(f"Event {row.event_id} cannot be read ({error}).") from None
    return Entry(
        facts=facts,
        sender=row.sender,
        recipients=row.recipient_names,
        wakes=bool(row.wakes),
        priority=row.priority,
        private=bool(row.private),
        project=row.project,
        task_id=row.task_id,
        thread_id=row.thread_id,
        approval_id=row.approval_id,
        hook_id=row.hook_id,
        delegation_id=row.delegation_id,
        caused_by=row.caused_by,
        quotes=row.quotes,
        event_id=row.event_id,
        at=from_us(row.created_at_us),
        hash=row.hash,
    )


def head(db: Connection) -> Head:
    rows = db.rows("SELECT event_id, hash FROM log_head")
    if len(rows) != 1:
        raise StoreDamaged(f"The head of the log in {db.name} is missing.")
    return Head(*rows[0])


def append(db: Connection, rows: Sequence[EventRow]) -> None:
    db.run_many(_INSERT, [(*row[:-2], stow(db, row.event_id, row.plain)) for row in rows])
    db.run("UPDATE log_head SET event_id = ?, hash = ?", (rows[-1].event_id, rows[-1].hash))
    db.announce(rows[-1].event_id)


def stow(db: Connection, event_id: int, content: str | None) -> str | None:
    """What goes in the column `content`. A large text is stored packed, beside the log."""
    if content is None or len(content) < packing.LEAST_CHARACTERS:
        return content
    db.run(_INSERT_PACKED, (event_id, packing.pack(content)))
    return packing.ELSEWHERE


def pack_old_content(db: Connection, after: int, through: int) -> None:
    """For events that were stored before content was packed. The log's guards must be lifted."""
    sql = (
        "SELECT event_id FROM events WHERE event_id > ? AND event_id <= ? "
        f"AND length(content) >= {packing.LEAST_CHARACTERS} ORDER BY event_id"
    )
    for (event_id,) in db.rows(sql, (after, through)):
        content = db.value("SELECT content FROM events WHERE event_id = ?", (event_id,))
        left = stow(db, event_id, content)
        db.run("UPDATE events SET content = ? WHERE event_id = ?", (left, event_id))


def by_id(db: Connection, event_id: int) -> EventRow | None:
    rows = db.rows(f"SELECT {COLUMNS} FROM events e WHERE event_id = ?", (event_id,))
    return EventRow(*rows[0]) if rows else None


def require(db: Connection, event_id: int) -> EventRow:
    row = by_id(db, event_id)
    if row is None:
        raise StoreDamaged(f"Event {event_id} is missing from the log.")
    return row


def expect_intent(db: Connection, sender: str, intent_id: str) -> None:
    db.read_ahead(_BY_INTENT, (intent_id, sender))


def by_intent(db: Connection, sender: str, intent_id: str) -> EventRow | None:
    rows = db.rows(_BY_INTENT, (intent_id, sender))
    return EventRow(*rows[0]) if rows else None


def everything(db: Connection) -> Iterator[EventRow]:
    return map(EventRow._make, db.stream(f"SELECT {COLUMNS} FROM events e ORDER BY event_id"))


def after(db: Connection, event_id: int, limit: int) -> list[Entry]:
    """The entries that follow an event. Their content is not read, since entries have none."""
    sql = f"SELECT {_WITHOUT_CONTENT} FROM events e WHERE event_id > ? ORDER BY event_id LIMIT ?"
    return [to_entry(EventRow(*row)) for row in db.rows(sql, (event_id, limit))]


def of_kind(db: Connection, kind: str) -> Iterator[EventRow]:
    sql = f"SELECT {COLUMNS} FROM events e WHERE kind = ? ORDER BY event_id"
    return map(EventRow._make, db.stream(sql, (kind,)))


def facts_after(db: Connection, kind: type[F], event_id: int) -> Iterator[tuple[str, F]]:
    """Each with its sender. For adding up thousands, where whole events would be slow."""
    sql = "SELECT sender, facts FROM events WHERE kind = ? AND event_id > ?"
    decode = msgspec.json.Decoder(kind).decode
    return ((sender, decode(facts)) for sender, facts in db.stream(sql, (kind.KIND, event_id)))


def of_kinds(db: Connection, kinds: Sequence[str], after: int, through: int) -> Iterator[EventRow]:
    # Concatenating keeps the planner off the kind index, after which it would have to sort.
    sql = (
        f"SELECT {COLUMNS} FROM events e WHERE event_id > ? AND event_id <= ? "
        f"AND kind || '' IN ({', '.join('?' * len(kinds))}) ORDER BY event_id"
    )
    return map(EventRow._make, db.stream(sql, (after, through, *kinds)))


def of_delegation(db: Connection, delegation_id: str) -> list[EventRow]:
    sql = f"SELECT {COLUMNS} FROM events e WHERE delegation_id = ? ORDER BY event_id"
    return list(map(EventRow._make, db.rows(sql, (delegation_id,))))


def last_before(db: Connection, moment: datetime) -> int:
    """The id of the last event that is older, or 0. No index has the time, but ids follow it."""
    sql = "SELECT created_at_us FROM events WHERE event_id = ?"
    ids = range(1, head(db).event_id + 1)
    return bisect_left(ids, to_us(moment), key=lambda each: db.rows(sql, (each,))[0][0])
