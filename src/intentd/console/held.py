"""What the firewall holds, as text with the passages marked that it was held for."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import masks
from intentd.protocol.gateway import ACCEPTED
from intentd.subjects.gateway import evidence as stored
from intentd.subjects.gateway.records import Delegation, Evidence
from intentd.subjects.gateway.rules import evidence

_LINES_ON_A_CARD, _CHARACTERS_ON_A_CARD = 30, 3000
_LINES_AROUND = 2
_LONGEST_IN_A_PASSAGE = 400
_HIDES_NOTHING = ({"type": "text"}, {"isError": False})

Span = tuple[int, int]


class Held(NamedTuple):
    """Releasing it hands it to `caller`: without its credentials, if it `is_masked_on_release`."""

    evidence_id: str
    phase: str
    caller: str
    original: Any
    cleared: Any
    is_masked_on_release: bool

    @property
    def has_credentials(self) -> bool:
        return bool(self.cleared != self.original)


class Line(NamedTuple):
    """Every second piece is marked."""

    number: int
    pieces: list[str]


class Part(NamedTuple):
    """One string or other value. A string that another part has already shown names that part."""

    place: str
    lines: list[Line]
    same_as: str | None = None

    @property
    def marked(self) -> list[Line]:
        return [each for each in self.lines if len(each.pieces) > 1]

    def passages(self, most: int) -> list[Line]:
        """The first marked lines with their neighbours, and each cut to what is near its mark."""
        near = {
            each.number + step
            for each in self.marked[:most]
            for step in range(-_LINES_AROUND, _LINES_AROUND + 1)
        }
        return [_shortened(each) for each in self.lines if each.number in near]


def read(state: StoredState, reader: Participant, evidence_id: str) -> Held | None:
    """None if it is erased, or not for this reader."""
    record = state.require(Evidence, evidence_id)
    content = stored.held(state, evidence_id) if evidence.sees(state, reader, record) else None
    if content is None:
        return None
    asked = state.require(Delegation, record.delegation_id)
    is_masked = asked.redacted and record.verdict not in ACCEPTED
    return Held(
        evidence_id, record.phase, asked.caller, content.original, content.cleared, is_masked
    )


def parts(held: Held) -> list[Part]:
    cleared = dict(_leaves(held.cleared))
    found: list[Part] = []
    places: dict[str, str] = {}
    for place, value in _leaves(held.original):
        if not isinstance(value, str):
            found.append(Part(place, [Line(1, [msgspec.json.encode(value).decode()])]))
        elif len(value) > 40 and places.setdefault(value, place) != place:
            found.append(Part(place, [], places[value]))
        else:
            spans = [*_suspect(value), *_cut_out(value, cleared.get(place))]
            found.append(Part(place, _lines(value, spans)))
    return found


def is_short(found: list[Part]) -> bool:
    """Whether all of it fits on a card."""
    lines = [line for each in found for line in each.lines]
    characters = sum(len(piece) for line in lines for piece in line.pieces)
    return len(lines) + len(found) <= _LINES_ON_A_CARD and characters <= _CHARACTERS_ON_A_CARD


def _leaves(value: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for name, each in value.items():
            is_frame = place == "" or (place.startswith("content[") and "." not in place)
            if not (is_frame and {name: each} in _HIDES_NOTHING and len(value) > 1):
                yield from _leaves(each, f"{place}.{name}" if place else name)
    elif isinstance(value, list) and value:
        for number, each in enumerate(value):
            yield from _leaves(each, f"{place}[{number}]")
    else:
        yield place, value


def _suspect(text: str) -> Iterator[Span]:
    # Imported here, so that a broker that holds nothing never loads the checks.
    from intentd.scanning import poisoning, regulated

    data = text.encode()
    hits = [*poisoning.every_phrase(data), *regulated.find(data)]
    hits += poisoning.plain_cases(data, instructions_ok=True)
    # The checks count bytes.
    edges = sorted({0, *(edge for hit in hits for edge in hit[:2])})
    at = {0: 0}
    for start, end in pairwise(edges):
        at[end] = at[start] + len(data[start:end].decode(errors="ignore"))
    return ((at[hit.start], at[hit.end]) for hit in hits)


def _cut_out(text: str, cleared: Any) -> Iterator[Span]:
    """Where the credentials are: between the pieces that the cleared text has kept."""
    if not isinstance(cleared, str) or cleared == text:
        return
    first, *kept = cleared.split(masks.CREDENTIAL)
    start = len(first)
    with suppress(ValueError):
        for number, piece in enumerate(kept, 1):
            end = len(text) - len(piece) if number == len(kept) else text.index(piece, start + 1)
            yield start, end
            start = end + len(piece)


def _lines(text: str, spans: list[Span]) -> list[Line]:
    edges = [0]
    for start, end in sorted(spans):
        if len(edges) > 1 and start <= edges[-1]:
            edges[-1] = max(edges[-1], end)
        else:
            edges += (start, end)
    lines = [Line(1, [])]
    for number, (start, end) in enumerate(pairwise([*edges, len(text)])):
        first, *rest = text[start:end].split("\n")
        lines[-1].pieces.append(first)
        for each in rest:
            lines.append(Line(len(lines) + 1, ["", each] if number % 2 else [each]))
    return lines


def _shortened(line: Line) -> Line:
    most, last = _LONGEST_IN_A_PASSAGE, len(line.pieces) - 1

    def cut(number: int, piece: str) -> str:
        if len(piece) <= most:
            return piece
        start, end = piece[: most // 2], piece[-most // 2 :]
        return f"…{end}" if number == 0 < last else f"{start}…{end if number < last else ''}"

    return Line(line.number, [cut(*each) for each in enumerate(line.pieces[:21])])
