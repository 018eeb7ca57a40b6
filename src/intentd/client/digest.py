"""The digest."""

from datetime import datetime
from typing import TYPE_CHECKING

from intentd.client.base import BaseClient

if TYPE_CHECKING:
    from intentd.protocol.digest import Digest


class DigestClient(BaseClient):
    def digest(self, *, since: datetime | None = None) -> "Digest":
        """By default, since the last one that you marked as seen."""
        from intentd.protocol.digest import Digest  # no other command should pay for it

        return self._get("/digest", Digest, since=since)

    def mark_digest_seen(self, through: int) -> None:
        self._call("POST", "/digest/seen", dict[str, int], body={"through": through})
