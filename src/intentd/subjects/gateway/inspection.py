"""Running the checks on content, off the event loop and against the clock.

They inspect requests and results. They also screen every intent, to keep credentials out of the
log: an intent's are masked, and a hook that has any is rejected.
"""

import asyncio
import re
import string
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from intentd.kernel.broker import Broker, Screened
from intentd.kernel.threads import Workers
from intentd.protocol.intents import Intent, RequestPermission, ScheduleHook
from intentd.protocol.problems import invalid
from intentd.protocol.prompts import TITLE_WIDTH, whole_title
from intentd.scanning import scan
from intentd.scanning.scan import mask_credentials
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

    @property
    def is_clean(self) -> bool:
        return not (self.found.broken or self.found.classes or self.found.poison)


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
        source_ok: bool = False,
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
                source_ok=source_ok,
            )
            is_clean = not (findings.classes or findings.poison)
            found = Inspection(
                schema_fault=schema_fault(is_clean),
                poison=findings.poison,
                classes=findings.classes,
                notes=findings.notes,
                talks_of_prompts=findings.talks_of_prompts,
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


# The rules for vendors' keys take seconds and 55 MB to load, which a plain reminder need not
# wait for. Such a key has a long unbroken run of characters, or a shorter one with a digit.
_LIKE_A_KEY = re.compile(rb"[\w+/=-]{20}|(?=[A-Za-z]{0,9}\d)[A-Za-z\d]{10}")

# A longer text goes to a thread, so that it holds up nobody else.
_CHECKED_AT_ONCE = 8192

# Every credential that the checks know comes with one of these cues, or with a long run of a key's
# characters. Most intents have neither, and so never load the checks or wait for them.
_CUES = (
    *("pass", "pw", "secret", "token", "key", "auth", "cookie", "credential", "pepper", "salt"),
    *("bearer", "_pin", "_pat", "密码", "@", "0:", " -a ", " -b ", " -p", "curl", "identified"),
    *("dockerconfig", "bundle_"),
)
_KEY_CHARACTERS = f"{string.ascii_letters}{string.digits}_-".encode()
_AS_RUNS = bytes.maketrans(_KEY_CHARACTERS, b"a" * len(_KEY_CHARACTERS))
# A port and `*` both read as `0`, for the lines of a .pgpass.
_AS_CUES = bytes.maketrans(
    f"{string.ascii_uppercase}123456789*".encode(), f"{string.ascii_lowercase}0000000000".encode()
)


def may_hold_a_credential(content: str) -> bool:
    data = content.encode()
    if b"a" * 20 in data.translate(_AS_RUNS):
        return True
    folded = data.translate(_AS_CUES).decode()
    return any(map(folded.__contains__, _CUES))


def _masked(intent: Intent, content: str) -> Screened:
    stored = msgspec.json.decode(content)
    kept, notes = mask_credentials(stored.pop("body") | stored)
    if not notes:
        return intent, ()
    envelope = replace(intent.envelope, metadata=kept.pop("metadata", None))
    body = replace(intent.body, **kept)
    # A relayed title is the input squeezed and cut, which can leave a password unrecognisable.
    if isinstance(body, RequestPermission) and body.title.startswith(f"{body.tool}: "):
        body.title = _title_of(body)
    return Intent(envelope, body, unmasked=intent.body), notes


def _title_of(prompt: RequestPermission) -> str:
    if not (prompt.tool and prompt.input):
        return prompt.title
    title = " ".join(whole_title(prompt.tool, prompt.input).split())
    return title if len(title) <= TITLE_WIDTH else f"{title[: TITLE_WIDTH - 1]}…"


async def screen(broker: Broker, intent: Intent, content: str) -> Screened:
    """`content` is what the intent would store, as JSON."""
    inspector = broker.part(Inspector)
    if isinstance(intent.body, ScheduleHook):
        return await _screen_hook(inspector, intent, intent.body), ()
    if not may_hold_a_credential(content):
        return intent, ()
    try:
        if len(content) <= _CHECKED_AT_ONCE:
            return _masked(intent, content)
        return await inspector.run(partial(_masked, intent, content), of_vendors=False)
    except (ValueError, TimeoutError) as error:
        raise invalid(
            f"The intent cannot be checked for credentials: {str(error) or 'it takes too long'}.",
            "Put long content in a file, and send its path.",
        ) from None


async def _screen_hook(inspector: Inspector, intent: Intent, body: ScheduleHook) -> Intent:
    """What is found is taken out, so that the rejected hook can be stored."""
    written = {"params": body.params, "text": body.text, "metadata": intent.envelope.metadata}
    of_vendors = bool(_LIKE_A_KEY.search(msgspec.json.encode(written)))
    inspected = await inspector.inspect(
        written, ("binary_ok",), poisoning=False, of_vendors=of_vendors
    )
    found, kept = inspected.found, inspected.loggable or written
    if not (found.classes or found.broken):
        return intent
    if found.broken:
        kept = dict.fromkeys(written)
    return Intent(
        replace(intent.envelope, metadata=kept["metadata"]),
        replace(body, params=kept["params"], text=kept["text"]),
        sensitive=found.broken.reasons if found.broken else found.notes,
    )
