"""Reserved paths."""

from datetime import datetime

from intentd.store.records import Record
from intentd.store.views import view


@view("reservations", key="event_id INTEGER", columns="holder TEXT, project TEXT, task_id TEXT")
class Reservation(Record, frozen=True, kw_only=True):
    event_id: int
    holder: str
    paths: tuple[str, ...]
    project: str | None = None
    task_id: str | None = None
    expires_at: datetime | None = None
    ignore_case: bool = False
