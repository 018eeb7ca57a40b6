"""A diff as files, each with its numbered lines."""

import re
from typing import NamedTuple

from intentd.text.diffs import hunk_lines, sections

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_TONES = {"+": "good", "-": "bad", "@": "soft"}


class Line(NamedTuple):
    """`number` is in the new file, or for a removed line in the old."""

    tone: str
    number: int | None
    text: str


class File(NamedTuple):
    """`about` has what git says before the lines: a new mode, or that it is binary."""

    name: str
    about: list[str]
    lines: list[Line]
    added: int
    removed: int


def by_file(diff: str) -> list[File]:
    return [_file(each) for each in sections(diff)]


def _file(section: str) -> File:
    first, *heading = section.partition("\n@@ ")[0].strip("\n").split("\n")
    paths = first.removeprefix("diff --git ")
    renamed = [line.split(" ", 2)[2] for line in heading if line.startswith("rename ")]
    name = " → ".join(renamed) or paths[len(paths) // 2 + 1 :].replace("b/", "", 1)
    about = [line for line in heading if not line.startswith(("index ", "--- ", "+++ ", "rename "))]
    lines, old, new = [], 0, 0
    for text in hunk_lines(section):
        sign = text[:1]
        if start := _HUNK.match(text):
            old, new = int(start[1]) - 1, int(start[2]) - 1
        old, new = old + (sign in "- "), new + (sign in "+ ")
        number = old if sign == "-" else new if sign in "+ " else None
        lines.append(Line(_TONES.get(sign, ""), number, text.removesuffix("\r")))
    tones = [each.tone for each in lines]
    return File(name, about, lines, tones.count("good"), tones.count("bad"))
