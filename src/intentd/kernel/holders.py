"""Who holds which token, remembered between the commits that could change the answer."""

import time
from collections.abc import Sequence

from intentd.kernel.all_records import Participant
from intentd.kernel.readers import Readers
from intentd.kernel.world import Entry
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.store import tokens

Holding = tuple[str, Participant | None]

# The news of another broker's commit can be late, and not every change of tokens is an event.
LONGEST_TRUST_SECONDS = 1.0

_CHANGES = f.kinds(
    f.TokensRevoked,
    f.ParticipantChanged,
    f.ParticipantRetired,
    f.ParticipantReturned,
    f.BranchChanged,
    g.TaintHandedOver,
    g.TaintCleared,
    g.ProviderRegistered,
    g.ProviderMoved,
    g.HostTokenIssued,
    g.SessionEnded,
)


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
        found = await self._readers.lookup(lambda state: tokens.holder_of(state.db, token))
        if found:
            remembered[token] = found
        return found

    def forget(self) -> None:
        self._known, self._forgotten_at = {}, time.monotonic()

    def after_commit(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if entry.facts.KIND in _CHANGES:
                self.forget()
