"""Where a restore cut each inbox, and how far its reader has read it since."""

from typing import NamedTuple

from intentd.store.connection import Connection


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
