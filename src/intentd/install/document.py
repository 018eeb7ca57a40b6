"""One of a client's settings files, edited as plain values and written back in its own layout."""

import codecs
import copy
import json
from pathlib import Path
from typing import Any

from intentd.agents import wiring
from intentd.install import files, json_text, toml_text
from intentd.install.files import Change, LeftAlone
from intentd.install.record import Record

SERVER = wiring.SERVER_NAME
TOML_SERVERS = "mcp_servers"

Keys = tuple[str, ...]


class Document:
    def __init__(self, path: Path, record: Record | None = None) -> None:
        self.path = path
        self.notes: list[str] = []
        self._record = record or Record()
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
        """The same, to add something to."""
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
