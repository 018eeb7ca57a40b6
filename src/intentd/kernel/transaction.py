"""One batch of writes: each job sees what the one before it left."""

from collections.abc import Sequence
from datetime import datetime

from intentd.kernel import rulebook
from intentd.kernel.state import StoredState
from intentd.kernel.world import Entry, World
from intentd.settings import Settings
from intentd.store import log
from intentd.store.log import EventRow, Origin

_NO_INTENT = Origin()


class Transaction:
    def __init__(
        self, state: StoredState, head: log.Head, now: datetime, settings: Settings
    ) -> None:
        self.db = state.db
        self.state = state
        self.world = World(self.state, now, settings)
        self.entries: list[Entry] = []
        self.head = head
        self._unflushed: list[EventRow] = []
        self._intents: dict[tuple[str, str], EventRow] = {}

    def append(self, entries: Sequence[Entry], origin: Origin = _NO_INTENT) -> EventRow:
        """Log `entries` and all that follows from them. The first is the cause of the rest."""
        first = self._record(entries[0], origin, None)
        for entry in entries[1:]:
            self._record(entry, _NO_INTENT, first.event_id)
        causes = list(entries)
        for cause in causes:  # which grows meanwhile
            for reaction in rulebook.REACTIONS.get(type(cause.facts), ()):
                for entry in reaction(self.world, cause):
                    self._record(entry, _NO_INTENT, cause.event_id)
                    causes.append(entry)
        return first

    def _record(self, entry: Entry, origin: Origin, cause: int | None) -> EventRow:
        entry.event_id = self.next_event_id
        entry.at = self.world.now
        entry.caused_by = entry.caused_by or cause
        row = log.seal(entry, self.head.hash, origin)
        entry.hash = row.hash
        self.entries.append(entry)
        self.head = log.Head(row.event_id, row.hash)
        self._unflushed.append(row)
        if origin.intent_id:
            self._intents[entry.sender, origin.intent_id] = row
        rulebook.evolve(self.state, entry)
        return row

    @property
    def next_event_id(self) -> int:
        return self.head.event_id + 1

    def earlier_intent(self, sender: str, intent_id: str) -> EventRow | None:
        return self._intents.get((sender, intent_id)) or log.by_intent(self.db, sender, intent_id)

    def flush(self) -> None:
        """Write what is held. A job calls this before it reads events or inboxes in SQL."""
        if self._unflushed:
            log.append(self.db, self._unflushed)
            self._unflushed.clear()
        self.state.flush()
