"""Telling listeners of every commit, in the log's order and once, whichever broker made it."""

import logging
from collections.abc import Callable, Sequence

from intentd.store.entries import Entry

Listener = Callable[[Sequence[Entry]], None]

logger = logging.getLogger(__name__)


class Feed:
    def __init__(self, heard_through: int, *, is_shared: bool) -> None:
        self.heard_through = heard_through
        self.after_commit: list[Listener] = []
        self.after_own_commit: list[Listener] = []
        # Called when the log is known to have events that were not heard of.
        self.on_gap: Callable[[], None] = lambda: None
        self._is_shared = is_shared
        # Our batches whose commit has had no answer, by their last event's id and hash.
        self._unanswered: dict[tuple[int, str], Sequence[Entry]] = {}

    def expect(self, entries: Sequence[Entry]) -> None:
        """If the answer to their commit is lost, the log will show whether they were stored."""
        if entries and self._is_shared:
            self._unanswered[entries[-1].event_id, entries[-1].hash] = entries

    def committed(self, entries: Sequence[Entry]) -> None:
        if not self._is_shared:
            _tell(self.after_commit, entries)
            _tell(self.after_own_commit, entries)
        elif entries and entries[0].event_id <= self.heard_through + 1:
            self.found(entries)
        elif entries:
            self._claim(entries[-1])
            self.on_gap()

    def found(self, entries: Sequence[Entry]) -> None:
        """Stored events without a gap before or among them. Some may have been heard of."""
        if news := [entry for entry in entries if entry.event_id > self.heard_through]:
            self.heard_through = news[-1].event_id
            _tell(self.after_commit, news)
        for entry in entries if self._unanswered else ():
            self._claim(entry)
        for key in [key for key in self._unanswered if key[0] <= self.heard_through]:
            del self._unanswered[key]

    def _claim(self, last: Entry) -> None:
        if ours := self._unanswered.pop((last.event_id, last.hash), None):
            _tell(self.after_own_commit, ours)


def _tell(listeners: Sequence[Listener], entries: Sequence[Entry]) -> None:
    for listener in tuple(listeners):
        try:
            listener(entries)
        except Exception:  # the events are stored, and the others must still hear of them
            logger.exception("Notifying after a commit failed")
