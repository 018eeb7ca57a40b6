"""A JSON value laid out as one text, and the way back from that text to the value.

A scanner's cost for each call would swamp a value of many short strings. So each key and each
string is a *piece* of one text, in which `{"a": "b"}` reads `a: "b"`.
"""

import re
from array import array
from base64 import b64decode, b64encode
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from itertools import count
from typing import Any, Literal, NamedTuple

from intentd.protocol.masks import UNSCANNABLE


class Hit(NamedTuple):
    """A range of bytes in the text that was checked."""

    start: int
    end: int
    what: str
    """Such as "a JWT". It is logged and shown to models, so it never quotes the text."""


MAX_STEPS = 8

# A key can be a secret or an order, however much it looks like a name. These are our own words.
WIRE_KEYS = frozenset(
    {
        *("content", "structuredContent", "_meta", "text", "data", "resource", "blob", "uri"),
        *("mimeType", "annotations", "icons", "src", "type", "error", "message", "result"),
        *("tools", "name", "title", "description", "instructions", "inputSchema", "outputSchema"),
        *("properties", "items", "default", "enum", "examples", "arguments", "params", "payload"),
        *("body", "command", "args", "env", "headers", "url", "path", "query", "value"),
        *("input", "metadata", "artifacts", "constraints", "deliverables"),
    }
)


def place(steps: Iterable[str | int], known: Container[str] = WIRE_KEYS) -> str:
    """Such as `content[0].text`. A key that is not `known` is written as `*`."""
    words = [
        f"[{step}]" if isinstance(step, int) else f".{step if step in known else '*'}"
        for step in steps
    ]
    shown = "".join(words[:MAX_STEPS]).removeprefix(".")
    return (shown or "the top level") + ("…" if len(words) > MAX_STEPS else "")


MAX_DEPTH = 100

_COLOUR = re.compile(rb"\x1b\[[\d;]{0,32}[mK]")
_OF_A_PASSWORD = re.compile(r"(?i)(?:pass(?:word|wd|code|phrase)|_pass|_pwd)$")

_Kind = Literal["key", "string", "base64"]
_Path = list[str | int]
# It returns the piece itself to keep it, other text to replace it, or None to drop a binary part.
_Visitor = Callable[[str, _Kind, _Path], str | None]


class Document:
    def __init__(self, value: Any) -> None:
        self.value = value
        self.unscannable: list[int] = []
        """The numbers of the pieces that are binary, or are not the base64 they should be."""
        self._decoded: set[int] = set()
        self._starts, self._ends = starts, ends = array("q"), array("q")
        text = bytearray()
        open_key: str | None = None

        def lay_out(piece: str, kind: _Kind, path: _Path) -> str:
            nonlocal open_key
            data = piece.encode("utf-8", "surrogatepass")
            if kind == "base64":
                data = self._opened(data)
            # A key is context for its own string, or the first in its list, and for nothing else.
            if open_key is not None and (kind == "key" or open_key not in path[-2:]):
                text.extend(b"\n")
            open_key = piece if kind == "key" else None
            if kind != "key":
                text.extend(b'"')
            starts.append(len(text))
            text.extend(data)
            ends.append(len(text))
            text.extend(b": " if kind == "key" else b'"\n')
            return piece

        _visit(value, [], lay_out)
        self.text = bytes(text)
        self.plain = _plain(self.text)
        """The text at the same offsets, less the escapes and colours that cling to a word."""

    def _opened(self, encoded: bytes) -> bytes:
        number = len(self._starts)
        try:
            data = b64decode(encoded.translate(None, b"\r\n"), validate=True)
        except ValueError:
            self.unscannable.append(number)
            return encoded
        if not _is_text(data):
            self.unscannable.append(number)
            return b""
        self._decoded.add(number)
        return data

    def end_of_piece_at(self, start: int) -> int | None:
        """None unless a piece begins exactly there."""
        number = bisect_left(self._starts, start)
        begins = number < len(self._starts) and self._starts[number] == start
        return self._ends[number] if begins else None

    def piece_of(self, hit: Hit) -> int:
        """The number of the first piece that the hit touches."""
        return min(bisect_right(self._ends, hit.start), len(self._ends) - 1)

    def piece_around(self, hit: Hit) -> tuple[int, int]:
        number = self.piece_of(hit)
        return self._starts[number], self._ends[number]

    def places(self, numbers: Collection[int]) -> dict[int, str]:
        found, counter = {}, count()

        def locate(piece: str, kind: _Kind, path: _Path) -> str:
            if (number := next(counter)) in numbers:
                found[number] = f"{'in a key ' if kind == 'key' else ''}at {place(path)}"
            return piece

        if numbers:
            _visit(self.value, [], locate)
        return found

    def redacted(self, marked: Iterable[tuple[Hit, str]], dropped: Collection[int] = ()) -> Any:
        """The value with each hit replaced by its marker. Untouched branches are shared."""
        cuts: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
        for hit, marker in marked:
            for number in range(self.piece_of(hit), bisect_left(self._starts, hit.end)):
                cuts[number].append((hit.start, hit.end, marker))
        counter = count()

        def replace(piece: str, _kind: _Kind, _: _Path) -> str | None:
            number = next(counter)
            if number in dropped:
                return None
            if number not in cuts:
                return piece
            data = b"".join(self._around(number, cuts[number]))
            if number in self._decoded:
                return b64encode(data).decode()
            return data.decode("utf-8", "surrogatepass")

        return _visit(self.value, [], replace) if cuts or dropped else self.value

    def _around(self, number: int, cuts: list[tuple[int, int, str]]) -> Iterator[bytes]:
        done, last = self._starts[number], self._ends[number]
        for index, (start, end, marker) in enumerate(sorted(cuts)):
            if index == 0 or start > done:
                yield self.text[done : self._edge(start, -1)] + marker.encode()
            done = max(done, self._edge(min(end, last), +1))
        yield self.text[done:last]

    def _edge(self, offset: int, direction: int) -> int:
        """A scanner that counts bytes may stop inside a character."""
        while self.text[offset] & 0xC0 == 0x80:
            offset += direction
        return offset


def _plain(text: bytes) -> bytes:
    if b"\\" in text:
        text = text.replace(b"\\n", b" \n").replace(b"\\r", b"  ").replace(b"\\t", b"  ")
    return _COLOUR.sub(lambda colour: b" " * len(colour[0]), text) if b"\x1b" in text else text


def _is_text(data: bytes) -> bool:
    try:
        # UTF-16 and many binary formats are valid UTF-8, but full of NULs.
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False


def _visit(value: Any, path: _Path, visitor: _Visitor) -> Any:
    """Shows the visitor every piece, always in the same order, and copies only what it changes."""
    if isinstance(value, str):
        return visitor(value, "string", path)
    if isinstance(value, int) and value >= 1000 and path and _may_be_sensitive(value, path[-1]):
        digits = str(value)
        shown = visitor(digits, "string", path)
        return value if shown is digits else shown
    if value is None or isinstance(value, int | float):
        return value
    if len(path) >= MAX_DEPTH:
        raise ValueError(f"the value is nested more than {MAX_DEPTH} deep")
    if isinstance(value, dict):
        return _visit_object(value, path, visitor)
    if not isinstance(value, list | tuple):
        raise ValueError(f"a {type(value).__name__} is not a JSON value")
    copy = None
    path.append(0)
    for path[-1], item in enumerate(value):
        if (new := _visit(item, path, visitor)) is not item:
            copy = copy or list(value)
            copy[int(path[-1])] = new
    path.pop()
    return copy or value


def _may_be_sensitive(number: int, key: str | int) -> bool:
    """Under any other key, a number that passes a card's check is far more often an id."""
    if not isinstance(key, str):
        return False
    return bool(_OF_A_PASSWORD.search(key[-16:])) or (number >= 10**13 and "card" in key.lower())


def _visit_object(value: dict[str, Any], path: _Path, visitor: _Visitor) -> Any:
    base64_key = _base64_key(value)
    changes = {}
    for key, item in value.items():
        new_key = visitor(key, "key", path)
        path.append(key)
        new = visitor(item, "base64", path) if key == base64_key else _visit(item, path, visitor)
        path.pop()
        if new_key is not key or new is not item:
            changes[key] = (str(new_key), new)
    if not changes:
        return value
    # What stands in for a binary part is a text part, so that the result is still valid MCP.
    if base64_key in changes and changes[base64_key][1] is None:
        if base64_key == "data":
            return {"type": "text", "text": UNSCANNABLE}
        changes["blob"] = ("text", UNSCANNABLE)
    copy: dict[str, Any] = {}
    repeats = Counter[str]()
    for key, item in value.items():
        wanted, new = changes.get(key, (key, item))
        name = wanted
        while name in copy or (name != key and name in value):
            repeats[wanted] += 1
            name = f"{wanted} ({repeats[wanted] + 1})"
        copy[name] = new
    return copy


def _base64_key(value: dict[str, Any]) -> str | None:
    """Parts count at any depth, since servers repeat them in their structured content."""
    if isinstance(value.get("data"), str) and value.get("type") in ("image", "audio", "blob"):
        return "data"
    if isinstance(value.get("blob"), str) and "uri" in value:
        return "blob"
    return None
