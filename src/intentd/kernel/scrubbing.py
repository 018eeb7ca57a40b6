"""Getting erased content off the disk, in short steps between which writes go on."""

import asyncio
import time
from contextlib import suppress

from intentd.kernel.writer import Writer
from intentd.store.errors import StoreError, StoreLocked

_PATIENCE_SECONDS = 5.0
_RETRY_SECONDS = 0.25
_LATER_SECONDS = 2.0


class Scrubber:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._later: asyncio.Task[None] | None = None

    async def scrub(self, *, wait: bool = True) -> None:
        """If this raises, such as for a reader that stays, it goes on trying in the background."""
        try:
            await self._all_steps(_PATIENCE_SECONDS if wait else 0)
        except StoreError:
            self.close()
            self._later = asyncio.create_task(self._keep_trying())
            raise

    async def _all_steps(self, patience_seconds: float) -> None:
        deadline = time.monotonic() + patience_seconds
        while True:
            try:
                if await self._writer.between_batches(lambda db: db.scrub()):
                    return
            except StoreLocked:
                if time.monotonic() >= deadline:
                    raise
                await asyncio.sleep(_RETRY_SECONDS)

    async def _keep_trying(self) -> None:
        while True:
            await asyncio.sleep(_LATER_SECONDS)
            with suppress(StoreError):
                return await self._all_steps(0)

    def close(self) -> None:
        if self._later:
            self._later.cancel()
