"""Which closed windows may have work left, so that `status` need not look at every one."""

from collections.abc import Sequence

from intentd.rules.world import Entry
from intentd.store import record_queries
from intentd.store.state import StoredState


class LeftWork:
    """A closed window that was found with no work has none until an event involves it."""

    def __init__(self) -> None:
        # Each name, with the last event that involved it.
        self._unchecked: dict[str, int] = {}
        self._knows_the_store = False

    def after_commit(self, entries: Sequence[Entry]) -> None:
        unchecked = self._unchecked
        for entry in entries:
            unchecked[entry.sender] = entry.event_id
            for name in entry.recipients:
                unchecked[name] = entry.event_id

    def names(self, state: StoredState) -> list[str]:
        """Those who may have work, the most recently involved first."""
        if not self._knows_the_store:
            for name, event_id in record_queries.with_tasks_or_unread_items(state.db):
                self._unchecked.setdefault(name, event_id)
            self._knows_the_store = True
        unchecked = self._unchecked.copy()  # commits change it from another thread
        return sorted(unchecked, key=unchecked.__getitem__, reverse=True)

    def forget(self, names: Sequence[str], as_of_event_id: int) -> None:
        """They had no work as of that event. Call it on the event loop, as commits are."""
        for name in names:
            if self._unchecked.get(name, 0) <= as_of_event_id:
                self._unchecked.pop(name, None)
