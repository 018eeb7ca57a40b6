"""One of a client's config files, edited as plain values and written back in its own layout."""

import codecs
import copy
import json
import re
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from intentd.agent_shell import SERVER
from intentd.agents.config import files, json_text, toml_text
from intentd.agents.config.files import Change, LeftAlone


class InstallRecord(msgspec.Struct):
    # Each client that is connected, for the user or for one project.
    sites: set[str] = set()
    # Files and folders that were not there before.
    created: set[str] = set()
    # File -> the keys whose array or object was there, empty, before.
    found_empty: dict[str, set[tuple[str, ...]]] = {}


TOML_SERVERS = "mcp_servers"

Keys = tuple[str, ...]


class Document:
    def __init__(
        self, path: Path, record: InstallRecord | None = None, *, has_comments: bool = False
    ) -> None:
        self.path, self._has_comments = path, has_comments
        self.notes: list[str] = []
        self._record = record or InstallRecord()
        self._found_empty = self._record.found_empty.setdefault(str(files.real(path)), set())
        self._is_toml = path.suffix == ".toml"
        self._before = files.read(path)
        self.has_bom = (self._before or b"").startswith(codecs.BOM_UTF8)
        self._text = self._decode()
        self._original = self._parse(self._text)
        self.value: dict[str, Any] = copy.deepcopy(self._original)

    def _decode(self) -> str:
        try:
            return (self._before or b"").decode("utf-8-sig")
        except UnicodeDecodeError:
            raise LeftAlone(self.path, "it is not UTF-8 text", "Save it as UTF-8.") from None

    def _parse(self, text: str) -> dict[str, Any]:
        text = json_text.without_comments(text) if self._has_comments else text
        try:
            value = (toml_text if self._is_toml else json_text).parse(text)
        except json.JSONDecodeError as error:
            comment = text.startswith(("//", "/*"), error.pos)
            cause = "JSON has no comments" if comment else error.msg.removesuffix(" at")
            place = f"line {error.lineno}, column {error.colno}"
            raise self.faulty(f"it does not parse ({place}: {cause})") from None
        except (ValueError, RecursionError) as error:
            raise self.faulty(f"it does not parse ({error})") from None
        if not isinstance(value, dict):
            raise self.faulty("it does not hold an object")
        return value

    def faulty(self, cause: str) -> LeftAlone:
        return LeftAlone(self.path, cause, "Correct it, and try again.")

    def find(self, keys: Keys, kind: type) -> Any:
        """The object or array at `keys`, or None."""
        holder = self.find(keys[:-1], dict) if keys[:-1] else self.value
        if holder is None or keys[-1] not in holder:
            return None
        if not isinstance(holder[keys[-1]], kind):
            wanted = "an array" if kind is list else "a table" if self._is_toml else "an object"
            raise self.faulty(f"`{'.'.join(keys)}` is not {wanted}")
        return holder[keys[-1]]

    def make(self, keys: Keys, kind: type) -> Any:
        """The object or array at `keys`, which is created if it is missing."""
        found = self.find(keys, kind)
        holder = self.make(keys[:-1], dict) if keys[:-1] else self.value
        if found is not None and not found:
            self._found_empty.add(keys)
        return holder.setdefault(keys[-1], kind())

    def prune(self, keys: Keys) -> None:
        """After a removal at `keys`: drop what is left empty, unless that is how we found it."""
        holder = self.find(keys[:-1], dict) if keys[:-1] else self.value
        if holder[keys[-1]]:
            return
        if keys in self._found_empty:
            self._found_empty.remove(keys)
            return
        del holder[keys[-1]]
        if keys[:-1]:
            self.prune(keys[:-1])

    def change(self) -> Change | None:
        if not self.notes:
            return None
        try:
            if self._is_toml:
                entry = self.value.get(TOML_SERVERS, {}).get(SERVER)
                text = toml_text.rewrite_table(self._text, TOML_SERVERS, SERVER, entry)
            else:
                text = json_text.rewrite(self._text, self.value)
            after = text.encode("utf-8-sig" if self.has_bom else "utf-8")
        except ValueError as error:
            raise self.faulty(str(error)) from None
        only_ours = (
            text.strip() in ("", "{}") and str(files.real(self.path)) in self._record.created
        )
        return Change(self.path, self._before, None if only_ours else after, self.notes)


Entry = dict[str, Any]


class Splice(NamedTuple):
    """The one stretch of text in which two versions of a file differ."""

    old: str
    new: str


class ServerFile(Document):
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


T = TypeVar("T", dict[str, Any], list[Any])


def part(holder: object, key: str, kind: type[T]) -> T:
    """`holder[key]`, or an empty `kind` if it is missing or of another type, as clients do."""
    found = holder.get(key) if isinstance(holder, dict) else None
    return found if isinstance(found, kind) else kind()


def readable(path: Path) -> dict[str, Any]:
    """A file's values. A damaged file counts as empty, since the client ignores it too."""
    try:
        return Document(path).value
    except LeftAlone:
        return {}
