"""Each person's phone, and what it has been sent. The topics are secrets, so this is outside the
log.
"""

from datetime import datetime

import msgspec
from msgspec import Struct

from intentd.protocol.intents import Decision
from intentd.store.connection import Connection


class Answer(Struct, frozen=True, omit_defaults=True):
    decision: Decision
    choice: str | None = None


class Card(Struct, frozen=True, kw_only=True):
    """A decision that has a notification of its own, or several if it has many buttons."""

    sent_at: datetime
    digest: str | None
    # What each button answers, by the hash of its code.
    answers: dict[str, Answer]
    parts: int = 1
    is_delivered: bool = False
    # A button was pressed, and the card's other parts have yet to be cleared.
    is_used: bool = False


class Progress(Struct, frozen=True, kw_only=True):
    # The last event that was considered for an alert.
    alerted_through: int
    # How many messages the quota had room for, as of `counted_at`.
    allowance: float
    counted_at: datetime
    # By the id of the approval, or for a task's question `q-EVENT`.
    cards: dict[str, Card] = {}
    # Decisions up to this event that have no card were in a summary.
    grouped_through: int = 0
    shows_summary: bool = False
    # Presses that have yet to bring up the next decision of the summary.
    turns_owed: int = 0
    sent_at: datetime | None = None
    summary_at: datetime | None = None
    alert_at: datetime | None = None
    # No broker sends before this: one of them is sending, or the last attempt failed.
    held_until: datetime | None = None
    failures: int = 0
    trouble: str | None = None


class Phone(Struct, frozen=True, kw_only=True):
    person: str
    server: str
    token: str | None
    topic: str
    answer_topic: str
    is_private: bool
    may_approve: bool
    buttons_carry_token: bool
    daily_messages: int
    set_up_at: datetime
    progress: Progress


_decode = msgspec.json.Decoder(Phone).decode


def every(db: Connection) -> list[Phone]:
    return [_decode(record) for (record,) in db.rows("SELECT record FROM phones ORDER BY person")]


def of(db: Connection, person: str) -> Phone | None:
    record = db.value("SELECT record FROM phones WHERE person = ?", (person,))
    return _decode(record) if record else None


def latest(db: Connection, phone: Phone) -> Phone | None:
    """None once it has been turned off or replaced."""
    found = of(db, phone.person)
    return found if found and found.topic == phone.topic else None


def put(db: Connection, phone: Phone) -> None:
    drop(db, phone.person)
    db.run("INSERT INTO phones VALUES (?, ?)", (phone.person, msgspec.json.encode(phone).decode()))


def put_progress(db: Connection, phone: Phone, progress: Progress) -> None:
    put(db, msgspec.structs.replace(phone, progress=progress))


def drop(db: Connection, person: str) -> None:
    db.run("DELETE FROM phones WHERE person = ?", (person,))
