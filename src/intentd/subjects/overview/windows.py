"""Which closed windows may have work left, so that `status` need not look at every one."""

from collections.abc import Sequence

from intentd.kernel import all_record_queries
from intentd.kernel.state import StoredState
from intentd.kernel.world import Entry


class LeftWork:
    """A closed window that was found with no work has none until an event involves it."""

    def __init__(self) -> None:
        # Each name, with the last event that involved it.
        self._unchecked: dict[str, int] = {}
        self._had_tasks_at_start: set[str] | None = None

    def after_commit(self, entries: Sequence[Entry]) -> None:
        unchecked = self._unchecked
        for entry in entries:
            unchecked[entry.sender] = entry.event_id
            for name in entry.recipients:
                unchecked[name] = entry.event_id

    def names(self, state: StoredState) -> list[str]:
        """Those who may have work, the likeliest first."""
        if self._had_tasks_at_start is None:
            rows = all_record_queries.with_tasks_or_unread_items(state.db)
            for name, _ in rows:
                self._unchecked.setdefault(name, 0)
            self._had_tasks_at_start = {name for name, has_tasks in rows if has_tasks}
        unchecked = self._unchecked.copy()  # commits change it from another thread
        had_tasks = self._had_tasks_at_start
        return sorted(unchecked, key=lambda n: (n in had_tasks, unchecked[n]), reverse=True)

    def forget(self, names: Sequence[str], as_of_event_id: int) -> None:
        """They had no work as of that event. Call it on the event loop, as commits are."""
        for name in names:
            if self._unchecked.get(name, 0) <= as_of_event_id:
                self._unchecked.pop(name, None)
