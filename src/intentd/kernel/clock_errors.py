"""Undoing what a clock that was ahead has left behind, once it has been put right."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from intentd.kernel import timer_table
from intentd.kernel.transaction import Transaction
from intentd.store import last_seen, log
from intentd.store.connection import Connection
from intentd.store.moments import from_us, to_us

# Clocks are stepped by less than this in the ordinary way, and differ between brokers.
TOLERANCE = timedelta(minutes=1)
_MOST_EVENTS_SINCE = 1000


class _Future(NamedTuple):
    """The newest run of events that are stamped later than now."""

    first_event_id: int
    is_brief: bool


def newest_stamp(db: Connection) -> datetime:
    return from_us(log.require(db, log.head(db).event_id).created_at_us)


def _future(db: Connection, now: datetime) -> _Future | None:
    limit_us = to_us(now + TOLERANCE)
    # Requests may have been served between the correction and this look.
    newest = db.rows(
        "SELECT event_id, created_at_us FROM events WHERE event_id > ? AND created_at_us > ? "
        "ORDER BY event_id DESC LIMIT 1",
        (log.head(db).event_id - _MOST_EVENTS_SINCE, limit_us),
    )
    if not newest:
        return None
    [(last_id, last_us)] = newest
    before = db.rows(
        "SELECT event_id FROM events WHERE event_id < ? AND created_at_us <= ? "
        "ORDER BY event_id DESC LIMIT 1",
        (last_id, limit_us),
    )
    if not before:
        return _Future(1, is_brief=False)
    first = log.require(db, before[0][0] + 1)
    lasted_us, ahead_us = last_us - first.created_at_us, first.created_at_us - to_us(now)
    return _Future(first.event_id, is_brief=lasted_us < ahead_us)


def has_traces(db: Connection, now: datetime) -> bool:
    return last_seen.any_after(db, now + TOLERANCE) or _future(db, now) is not None


def undo(rewind: Callable[[Transaction, int], None], transaction: Transaction) -> bool:
    """False if it is the present reading that looks wrong.

    A clock that was ahead leaves a brief run of events far in the future. A clock that is behind
    finds the ordinary history there instead, and none of that may happen again.
    """
    transaction.flush()
    db, now = transaction.db, transaction.world.now
    future = _future(db, now)
    if future and not future.is_brief:
        return False
    last_seen.bring_back_to(db, now)
    timer_table.look_again_when_due(db, now)
    if future:
        rewind(transaction, future.first_event_id)
    return True
