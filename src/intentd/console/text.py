"""Showing participants' text so that it stays text, and hides nothing."""

import re
import string
import unicodedata
from typing import Any

import msgspec
from markupsafe import Markup, escape

_PLAIN = frozenset(string.ascii_letters + string.digits + string.punctuation + " \t\n")
# Letters, marks and symbols by their category, which are drawn as nothing all the same.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
# Emoji and many scripts need these. In a command they have no business.
_PLAIN_IN_PROSE = _PLAIN | frozenset("\u00a0\u200c\u200d\u202f\u3000\ufe0e\ufe0f")


def _spelt_out(text: str, spared: frozenset[str], frame: str = "{}") -> str:
    hidden = {
        ord(each): frame.format(f"\u27e8U+{ord(each):04X}\u27e9")
        for each in set(text) - spared
        if unicodedata.category(each)[0] in "CZ" or _BLANK.match(each)
    }
    return text.translate(hidden) if hidden else text


def prose(text: str) -> str:
    """Still to be escaped. Controls and direction overrides are spelt out."""
    return _spelt_out(text.replace("\r\n", "\n"), _PLAIN_IN_PROSE)


def exact(value: Any) -> Markup:
    """For what is to be approved: every character that cannot be seen is marked."""
    if not (isinstance(value, str) and value.strip()):
        value = msgspec.json.format(msgspec.json.encode(value)).decode()
    return Markup(_spelt_out(str(escape(value)), _PLAIN, '<mark class="unseen">{}</mark>'))


def excerpt(text: Any, most_characters: int = 160) -> str:
    line = " ".join(str(text)[: 4 * most_characters].strip().replace("\n\n", " · ").split())
    return line if len(line) <= most_characters else f"{line[: most_characters - 1]}…"
