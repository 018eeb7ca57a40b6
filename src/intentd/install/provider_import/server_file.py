"""A client's settings file, of which one server's entry is replaced."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from intentd.install import json_text, toml_text
from intentd.install.document import Document, Keys
from intentd.install.files import Change, LeftAlone

Entry = dict[str, Any]


class Splice(NamedTuple):
    """The one stretch of text in which two versions of a file differ."""

    old: str
    new: str


class ServerFile(Document):
    def __init__(self, path: Path, *, has_comments: bool = False) -> None:
        self._has_comments = has_comments
        super().__init__(path)

    def _parse(self, text: str) -> dict[str, Any]:
        return super()._parse(json_text.without_comments(text) if self._has_comments else text)

    def replace(
        self, keys: Keys, entry: Entry, undoing: Splice | None = None
    ) -> tuple[Change, Splice]:
        """Where `undoing` still fits, the entry gets back its own layout and comments."""
        self.find(keys[:-1], dict)[keys[-1]] = entry
        text = self._undone(undoing) if undoing else None
        try:
            if text is None and self._is_toml:
                text = toml_text.rewrite_table(self._text, keys[0], keys[1], entry)
            elif text is None:
                text = json_text.rewrite_at(self._text, keys, entry)
            after = text.encode("utf-8-sig" if self.has_bom else "utf-8")
        except ValueError as error:
            raise self.faulty(str(error)) from None
        return Change(self.path, self._before, after), _splice(self._text, text)

    def _undone(self, splice: Splice) -> str | None:
        for found in re.finditer(re.escape(splice.new), self._text) if splice.new else ():
            text = self._text[: found.start()] + splice.old + self._text[found.end() :]
            try:
                if self._parse(text) == self.value:
                    return text
            except LeftAlone:
                continue
        return None


def _shared_length(one: str, other: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _splice(before: str, after: str) -> Splice:
    start = _shared_length(before, after)
    end = _shared_length(before[start:][::-1], after[start:][::-1])
    return Splice(before[start : len(before) - end], after[start : len(after) - end])
