"""What a restore leaves outside the log: the home's note of its history, and each inbox's cut."""

import json
from typing import NamedTuple

import msgspec

from intentd.home import Home, write_private
from intentd.store.connection import Connection


class Note(msgspec.Struct):
    """The last event that the home's broker saw, and the state in which it left the home's mark."""

    event_id: int
    hash: str
    mark: str


def note_import(home: Home) -> None:
    """A home that has no note of its own cannot tell how old the store is that it was given."""
    if read_note(home) is None:
        write_private(home.history_note, json.dumps({"event_id": 0, "hash": "", "mark": ""}))


def read_note(home: Home) -> Note | None:
    try:
        return msgspec.json.decode(home.history_note.read_bytes(), type=Note)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


class Cut(NamedTuple):
    """`restored_at` is the last event that the store had when it came back."""

    restored_at: int
    read_through: int


def of(db: Connection, name: str) -> Cut | None:
    sql = "SELECT restored_at, read_through FROM restored_inboxes WHERE participant = ?"
    rows = db.rows(sql, (name,))
    return Cut(*rows[0]) if rows else None


def latest(db: Connection) -> int | None:
    found: int | None = db.value("SELECT MAX(restored_at) FROM restored_inboxes")
    return found


def cut_all(db: Connection, restored_at: dict[str, int]) -> None:
    db.run("DELETE FROM restored_inboxes")
    rows = [(name, event_id, event_id) for name, event_id in restored_at.items()]
    db.run_many("INSERT INTO restored_inboxes VALUES (?, ?, ?)", rows)


def note_read(db: Connection, name: str, event_id: int) -> None:
    sql = "UPDATE restored_inboxes SET read_through = ? WHERE participant = ? AND read_through < ?"
    db.run(sql, (event_id, name, event_id))
