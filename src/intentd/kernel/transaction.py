"""One batch of writes: each job sees what the one before it left."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TypeVar

from intentd.kernel import confinement
from intentd.kernel.records import Participant
from intentd.kernel.rules import Rulebook
from intentd.kernel.state import StoredState
from intentd.kernel.world import World
from intentd.settings import Settings
from intentd.store import log
from intentd.store.entries import Entry
from intentd.store.log import EventRow, Origin

T = TypeVar("T")


_NO_INTENT = Origin()


class Transaction:
    def __init__(
        self,
        state: StoredState,
        head: log.Head,
        now: datetime,
        settings: Settings,
        rulebook: Rulebook,
    ) -> None:
        self.db = state.db
        self.state = state
        self.rulebook = rulebook
        # What a job decides on. Reactions always get the whole of it.
        self.world = self._whole_world = World(self.state, now, settings, rulebook)
        self.entries: list[Entry] = []
        self.head = head
        self._unflushed: list[EventRow] = []
        self._intents: dict[tuple[str, str], EventRow] = {}

    def run_confined(self, sender: Participant, job: Callable[["Transaction"], T]) -> T:
        """Run `job` with a `world` that has only what `sender` may see."""
        self.world = confinement.world_of(self._whole_world, sender)
        try:
            return job(self)
        finally:
            self.world = self._whole_world

    def append(self, entries: Sequence[Entry], origin: Origin = _NO_INTENT) -> EventRow:
        """Log `entries` and all that follows from them. The first is the cause of the rest."""
        first = self._record(entries[0], origin, None)
        for entry in entries[1:]:
            self._record(entry, _NO_INTENT, first.event_id)
        causes = list(entries)
        for cause in causes:  # which grows meanwhile
            for reaction in self.rulebook.reactions[type(cause.facts)]:
                for entry in reaction(self._whole_world, cause):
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
        self.rulebook.evolve(self.state, entry)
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
