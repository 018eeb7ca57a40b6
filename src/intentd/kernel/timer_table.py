"""The one timer table.

The log fixes when a timer is due. Liveness, which is not in the log, can only put off the next
look at it (`check_at_us`), so losing that column to a rebuild costs one extra look.
"""

from datetime import datetime

from intentd.kernel.records import Timer
from intentd.store.connection import Connection
from intentd.store.moments import from_us, to_us
from intentd.store.views import VIEWS


def due(db: Connection, now: datetime, limit: int, after: datetime | None = None) -> list[Timer]:
    sql = "SELECT record FROM timers WHERE check_at_us > ? AND check_at_us <= ?"
    rows = db.rows(f"{sql} ORDER BY check_at_us LIMIT ?", (_bound(after), to_us(now), limit))
    return [VIEWS[Timer].from_row(row) for row in rows]


def next_check(db: Connection, after: datetime | None = None) -> datetime | None:
    sql = "SELECT min(check_at_us) FROM timers WHERE check_at_us > ?"
    soonest = db.value(sql, (_bound(after),))
    return None if soonest is None else from_us(soonest)


def _bound(after: datetime | None) -> int:
    return to_us(after) if after else -(2**62)


def put_off(db: Connection, timer: Timer, until: datetime) -> None:
    sql = "UPDATE timers SET check_at_us = ? WHERE kind = ? AND about = ?"
    db.run(sql, (to_us(until), timer.kind, timer.about))


def look_again_when_due(db: Connection, now: datetime) -> None:
    """For timers that were put off by a clock that was ahead."""
    sql = "SELECT record, check_at_us FROM timers WHERE check_at_us > ?"
    for record, check_at_us in db.rows(sql, (to_us(now),)):
        timer = VIEWS[Timer].from_row((record,))
        if check_at_us > to_us(timer.due_at):
            put_off(db, timer, timer.due_at)


def look_again(db: Connection, kind: str) -> None:
    """For timers that were put off by a setting that may since have changed."""
    db.run("UPDATE timers SET check_at_us = 0 WHERE kind = ?", (kind,))
