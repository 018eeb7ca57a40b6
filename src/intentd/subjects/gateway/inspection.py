"""Running the checks on content, off the event loop and against the clock."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from intentd.kernel.threads import Workers
from intentd.scanning import scan
from intentd.store import blobs
from intentd.subjects.gateway.rules.firewall import Inspection, failed_check

T = TypeVar("T")
Json = dict[str, Any]

_CHECKS_AT_ONCE = 4
# A thread cannot be stopped, so one that has run out of time is left behind for a spare.
_MOST_THREADS = 32
# The scanners compile their rules at first use, which is no fault of the content.
_LOADING_SECONDS = 120

_encode = msgspec.json.Encoder().encode


class Held(Struct, frozen=True):
    """Evidence: content as it came, and without its credentials if it has any."""

    original: Json
    without_credentials: Json | None = None

    @property
    def cleared(self) -> Json:
        return self.original if self.without_credentials is None else self.without_credentials

    def pack(self) -> bytes:
        return blobs.pack(_encode(self))


class Inspected(Struct, frozen=True):
    """`loggable` has nothing sensitive or poisoned. `packed` is ready if it will surely be held."""

    found: Inspection
    held: Held
    loggable: Json | None = None
    packed: bytes | None = None


class Inspector:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._threads = Workers("intentd-check", _MOST_THREADS)
        self._turns = asyncio.Semaphore(_CHECKS_AT_ONCE)
        self._is_loaded = False

    async def run(self, check: Callable[[], T], *, of_vendors: bool = True) -> T:
        """Raises whatever the check raises, or TimeoutError."""
        if of_vendors and not self._is_loaded:
            async with self._turns, asyncio.timeout(_LOADING_SECONDS):
                await self._threads.run(scan.warm_up)
            self._is_loaded = True
        async with self._turns:
            checking = self._threads.run_briefly(check)
            if checking.done():
                return checking.result()
            async with asyncio.timeout(self._seconds):
                return await checking

    async def inspect(
        self,
        content: Json,
        labels: Sequence[str],
        schema_fault: Callable[[bool], str | None] = lambda _: None,
        *,
        poisoning: bool = True,
        of_vendors: bool = True,
        is_request: bool = False,
    ) -> Inspected:
        """`schema_fault` is told whether the content is clean. It fails closed, never raising."""

        def check() -> Inspected:
            findings = scan.scan(
                content,
                binary_ok="binary_ok" in labels,
                instructions_ok="instructions_ok" in labels,
                poisoning=poisoning,
                of_vendors=of_vendors,
                is_request=is_request,
            )
            is_clean = not (findings.classes or findings.poison)
            found = Inspection(
                schema_fault=schema_fault(is_clean),
                poison=findings.poison,
                classes=findings.classes,
                notes=findings.notes,
            )
            cleared = findings.without_credentials
            held = Held(content, None if cleared is content else cleared)
            loggable = None if findings.poison else findings.without_sensitive
            return Inspected(found, held, loggable, None if is_clean else held.pack())

        try:
            return await self.run(check, of_vendors=of_vendors)
        except Exception as error:
            return Inspected(Inspection(broken=failed_check(error)), Held(content))

    async def without_secrets(self, text: str) -> str | None:
        """A provider's own words, fit for the log; or None."""
        inspected = await self.inspect({"text": text}, ())
        return inspected.loggable["text"] if text and inspected.loggable else None

    def close(self) -> None:
        self._threads.close(wait=False)
