"""When each participant was last there. Kept outside the log, and only to outlive a restart."""

from collections.abc import Mapping
from datetime import datetime

from intentd.store.connection import Connection
from intentd.store.moments import from_us, to_us


def load(db: Connection) -> dict[str, datetime]:
    rows = db.rows("SELECT participant, seen_at_us FROM sightings")
    return {name: from_us(seen_at_us) for name, seen_at_us in rows}


def any_after(db: Connection, moment: datetime) -> bool:
    return bool(db.rows("SELECT 1 FROM sightings WHERE seen_at_us > ? LIMIT 1", (to_us(moment),)))


def bring_back_to(db: Connection, now: datetime) -> None:
    db.run("UPDATE sightings SET seen_at_us = ? WHERE seen_at_us > ?", (to_us(now), to_us(now)))


def save(db: Connection, seen: Mapping[str, datetime]) -> None:
    db.run_many(
        "INSERT INTO sightings VALUES (?, ?) "
        "ON CONFLICT (participant) DO UPDATE SET seen_at_us = excluded.seen_at_us "
        "WHERE excluded.seen_at_us > sightings.seen_at_us",
        [(name, to_us(moment)) for name, moment in seen.items()],
    )
