"""Showing another participant's text so that it stays text, to a terminal or to a model."""

import json
import re
from unicodedata import east_asian_width

FRAME = "│ "

# Controls, line separators that some readers honour, direction overrides, and the invisible
# fillers, tags and selectors that can carry hidden text.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028\u2029\u202a-\u202e\u2060-\u206f\ufeff"
    "\u180e\u3164\uffa0\ufff9-\ufffb\ud800-\udfff\U000e0000-\U000e01ef]"
)


def visible(text: str) -> str:
    """`text` with terminal escapes and hidden characters spelt out."""
    return _UNSAFE.sub(
        lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n")
    )


def framed(text: str, indent: str = "  ") -> str:
    """Every line starts with the frame, so nothing in `text` can end it."""
    return "\n".join(indent + FRAME + line for line in visible(text).strip("\n").split("\n"))


def cells(text: str) -> int:
    """How many columns of a terminal `text` takes."""
    return len(text) if text.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in text)


def one_line(text: str, width: int | None = None) -> str:
    line = " ".join(visible(text).split())
    if width is None or cells(line[: width + 1]) <= width:
        return line
    line = line[: width - 1]
    while cells(line) >= width:
        line = line[:-1]
    return line + "…"


def safe_json(encoded: str) -> str:
    """The same JSON value, with what a terminal would act on written as escapes."""
    return _UNSAFE.sub(lambda found: json.dumps(found[0])[1:-1].replace("\x7f", "\\u007f"), encoded)


def quoted(text: str, width: int | None = 80) -> str:
    """`text` on one line, between quotes that it cannot close."""
    return '"' + one_line(text, width).replace("\\", "\\\\").replace('"', '\\"') + '"'
