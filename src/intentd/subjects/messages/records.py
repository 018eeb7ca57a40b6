"""The record of a thread. Its notes are only in the log."""

from intentd.store.records import Record
from intentd.store.views import view


@view("threads", key="thread_id TEXT", short_rows=True)
class Thread(Record, frozen=True, kw_only=True):
    thread_id: str
    event_id: int
    started_by: str
    members: tuple[str, ...]
    ended: bool = False
    project: str | None = None
    task_id: str | None = None
