"""When each person last looked."""

from datetime import datetime

from intentd.store.records import Record
from intentd.store.views import view


@view("digest_looks", key="person TEXT")
class Look(Record, frozen=True, kw_only=True):
    """The look at `at` covered the events from after `start` up to `through`."""

    person: str
    at: datetime
    through: int
    start: int | None
    started_at: datetime | None
