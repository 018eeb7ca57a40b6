"""The text that stands in for what was taken out of a result or an intent."""

from collections.abc import Sequence
from typing import Any

CREDENTIAL = "[redacted: credential]"
REGULATED = "[redacted: regulated data]"
UNSCANNABLE = "[redacted: content that cannot be scanned]"


def mask_in(value: Any) -> str | None:
    """One of our masks, if any key or string of this JSON value holds one."""
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, dict):
            pending += [*each, *each.values()]
        elif isinstance(each, list | tuple):
            pending += each
        elif isinstance(each, str):
            for mask in (CREDENTIAL, REGULATED, UNSCANNABLE):
                if mask in each:
                    return mask
    return None


def notice(masked: Sequence[str]) -> str:
    """What a sender is told of a reply's `masked`."""
    return (
        f"Masked before it was stored: {'; '.join(masked)}. Readers see {CREDENTIAL} instead. "
        "If they need it, say where it is kept, such as a file or a variable."
    )
