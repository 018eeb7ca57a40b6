"""Keeping the store small."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from intentd.client.base import BaseClient
from intentd.client.transport import segment

# The methods import these, since no other command should pay for them.
if TYPE_CHECKING:
    from intentd.protocol.pruning import Pruned, StoreSize, Work


class PruningClient(BaseClient):
    def pruning_steps(self, before: datetime, *, dry_run: bool = False) -> Iterator["Pruned"]:
        """Erase old tool results, prompts, check output and diffs, as far as you iterate."""
        from intentd.protocol.pruning import Pruned

        after = 0
        while True:
            body = {"before": before, "after": after, "dry_run": dry_run}
            step = self._call("POST", "/prunings", Pruned, body=body)
            yield step
            if (after := step.through) >= step.last:
                return

    def store_size(self) -> "StoreSize":
        from intentd.protocol.pruning import StoreSize

        return self._get("/store-size", StoreSize)

    def work(self, key: str) -> "Work":
        from intentd.protocol.pruning import Work

        return self._get(f"/work/{segment(key)}", Work)
