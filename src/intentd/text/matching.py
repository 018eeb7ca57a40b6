"""Finding words in a text whatever their case and accents, and keeping it as it was written."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

_ACCENTS = re.compile("[\u0300-\u036f]")
# A letter with whatever combines with it: accents, the rest of a Hangul syllable, a voicing mark.
_LETTERS = re.compile("(?s).[\u0300-\u036f\u1160-\u11ff\u3099\u309a\uff9e\uff9f]*")


def folded(text: str) -> str:
    """The text without differences of case, accents or character width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare.casefold())


def strings_in(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, str):
            yield each
        elif isinstance(each, dict | list):
            pending += reversed(each.values() if isinstance(each, dict) else each)


def matches(text: str, words: Iterable[str]) -> Iterator[tuple[int, int]]:
    """Where each run of these words starts and ends in `text`."""
    wanted = sorted(filter(None, map(folded, words)), key=len, reverse=True)
    if not wanted:
        return
    pattern = re.compile(f"(?:{'|'.join(map(re.escape, wanted))})+")
    if text.isascii():
        yield from (each.span() for each in pattern.finditer(text.lower()))
        return
    letters = _LETTERS.findall(text)
    plain = list(map({each: folded(each) for each in set(letters)}.__getitem__, letters))
    written_at, plain_at = ([0, *accumulate(map(len, each))] for each in (letters, plain))
    done = 0
    for match in pattern.finditer("".join(plain)):
        start = max(done, written_at[bisect_right(plain_at, match.start()) - 1])
        done = written_at[bisect_left(plain_at, match.end())]
        yield start, done
