"""Who holds which token, remembered between the commits that could change the answer."""

import time
from collections.abc import Sequence

from intentd.kernel.readers import Readers
from intentd.kernel.records import Participant
from intentd.store.connection import Connection
from intentd.store.entries import Entry
from intentd.store.errors import StoreDamaged
from intentd.store.tokens import JOIN_HOLDER, hash_of
from intentd.store.views import VIEWS

Holding = tuple[str, Participant | None]

# The news of another broker's commit can be late, and not every change of tokens is an event.
LONGEST_TRUST_SECONDS = 1.0


class Holders:
    """Only valid tokens are remembered, so a stranger cannot make it grow."""

    def __init__(self, readers: Readers, *, is_shared: bool) -> None:
        self._readers, self._is_shared = readers, is_shared
        self._forgotten_at = 0.0
        self._known: dict[str, Holding] = {}

    async def of(self, token: str) -> Holding | None:
        if self._is_shared and time.monotonic() - self._forgotten_at > LONGEST_TRUST_SECONDS:
            self.forget()
        if known := self._known.get(token):
            return known
        # A commit during the lookup replaces the dict, so a stale answer is not kept.
        remembered = self._known
        found = await self._readers.lookup(lambda state: holder_of(state.db, token))
        if found:
            remembered[token] = found
        return found

    def forget(self) -> None:
        self._known, self._forgotten_at = {}, time.monotonic()

    def after_commit(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if entry.facts.CHANGES_IDENTITY:
                self.forget()


def holder_of(db: Connection, token: str) -> tuple[str, Participant | None] | None:
    """The holder's name and record; only a participant has a record."""
    rows = db.rows(
        "SELECT t.holder, p.record FROM tokens t LEFT JOIN participants p ON p.name = t.holder "
        "WHERE t.token_hash = ?",
        (hash_of(token),),
    )
    if not rows:
        return None
    holder, record = rows[0]
    if record is None and holder != JOIN_HOLDER and ":" not in holder:
        raise StoreDamaged(f"The view `participants` has lost {holder}.")
    return holder, VIEWS[Participant].from_row((record,)) if record else None
