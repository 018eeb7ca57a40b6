"""Making the views from nothing but the log."""

from collections.abc import Iterable

from intentd.kernel.rulebook import evolve
from intentd.kernel.state import StoredState
from intentd.store.connection import Connection
from intentd.store.log import EventRow, to_entry
from intentd.store.views import VIEWS

_EVENTS_PER_FLUSH = 2000


def fold_into(db: Connection, rows: Iterable[EventRow]) -> None:
    """Replace the views of `db`, inside the caller's transaction and in flat memory."""
    for view in VIEWS.values():
        view.recreate(db)
    state = StoredState(db)
    for row in rows:
        evolve(state, to_entry(row))
        if row.event_id % _EVENTS_PER_FLUSH == 0:
            state.flush()
    state.flush()
