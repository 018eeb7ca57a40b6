"""The text that stands in for what was taken out of a result or an intent."""

import re
from binascii import b2a_base64
from collections.abc import Sequence
from functools import cache
from typing import Any

# What an event shows in place of content that was erased.
REDACTED = "[redacted]"


CREDENTIAL = "[redacted: credential]"
REGULATED = "[redacted: regulated data]"
UNSCANNABLE = "[redacted: content that cannot be scanned]"


def mask_in(value: Any) -> str | None:
    """One of our masks, if any key or string of this JSON value holds one.

    It is also found as a file or a URL is written back: escaped, folded over lines, or in base64.
    """
    pending, texts = [value], []
    while pending:
        each = pending.pop()
        if isinstance(each, dict):
            pending += [*each, *each.values()]
        elif isinstance(each, list | tuple):
            pending += each
        elif isinstance(each, str):
            texts.append(each)
    text = "\0".join(texts)
    unwrapped = text.replace("\n", "").replace("\r", "").replace(" ", "")
    for mask in (CREDENTIAL, REGULATED, UNSCANNABLE):
        if _escaped(mask).search(text) or _in_base64(mask).search(unwrapped):
            return mask
    return None


@cache
def _escaped(mask: str) -> re.Pattern[str]:
    """It starts at the first word, since a search for plain letters is quick."""
    space = r"(?:[\s\\+]|%20){1,200}"
    words = space.join(mask.strip("[]").replace(":", r"(?:\\?:|%3[Aa])").split())
    return re.compile(rf"{words}(?:\\*\]|%5[Dd])")


@cache
def _in_base64(mask: str) -> re.Pattern[str]:
    """At each of three offsets, less the characters that depend on its neighbours."""
    forms = (b2a_base64(b" " * offset + mask.encode(), newline=False) for offset in range(3))
    return re.compile("|".join(re.escape(each.decode()[4:-4]) for each in forms))


def notice(masked: Sequence[str]) -> str:
    """What a sender is told of a reply's `masked`."""
    return (
        f"Masked before it was stored: {'; '.join(masked)}. Readers see {CREDENTIAL} instead. "
        "If they need it, say where it is kept, such as a file or a variable."
    )
