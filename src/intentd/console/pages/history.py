"""History: search, the latest events, and the lineage of any id."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from intentd.console import text
from intentd.console.visit import Page, Visit
from intentd.protocol import views
from intentd.protocol.problems import Refusal, invalid
from intentd.protocol.requests import Paging, ReplayQuery, SearchQuery
from intentd.protocol.views import Event
from intentd.store.search_terms import Wanted, text_of
from intentd.subjects.history import reads as history_reads
from intentd.subjects.history import search
from intentd.subjects.overview import diagnosis

# The height of a row of the list beside it, in pages.css.
_ROW = 48
_LANE, _MOST_WIDTH, _MARGIN = 16, 96, 10


class Drawing(NamedTuple):
    dots: list[tuple[Event, float, int]]
    rails: list[str]
    width: float
    height: int


def _draw_lineage(events: Sequence[Event]) -> Drawing:
    """`events` are oldest first, and there is at least one."""
    lanes = _lanes(events)
    last_lane = max(lanes.values())
    step = min(_LANE, _MOST_WIDTH / max(last_lane, 1))
    places = {
        event.event_id: (round(_MARGIN + lanes[event.event_id] * step, 1), row * _ROW + _ROW // 2)
        for row, event in enumerate(events)
    }
    rails = []
    for event in events:
        if event.caused_by in places:
            (from_x, from_y), (x, y) = places[event.caused_by], places[event.event_id]
            bend = y - _ROW // 2
            rails.append(f"M{from_x} {from_y}V{y - _ROW}C{from_x} {bend} {x} {bend} {x} {y}")
    dots = [(event, *places[event.event_id]) for event in events]
    return Drawing(dots, rails, round(2 * _MARGIN + last_lane * step), len(events) * _ROW)


def _lanes(events: Sequence[Event]) -> dict[int, int]:
    """A cause keeps its lane until its last consequence, which takes the lane over."""
    last_consequence = {event.caused_by: event.event_id for event in events}
    lanes: dict[int, int] = {}
    taken: set[int] = set()
    for event in events:
        cause = event.caused_by
        if cause in lanes and last_consequence[cause] == event.event_id:
            lane = lanes[cause]
            taken.discard(lane)
        else:
            lane = next(each for each in count() if each not in taken)
        lanes[event.event_id] = lane
        if event.event_id in last_consequence:
            taken.add(lane)
    return lanes


_EVENTS_ON_A_PAGE = 50
_EVENTS_DRAWN = 200
_BEFORE_A_MATCH, _EXCERPT = 60, 240


class Hit(NamedTuple):
    """Every second piece of the excerpt is a match."""

    event: views.Event
    pieces: list[str]


async def show(visit: Visit) -> Page:
    broker, reader, words = visit.broker, visit.reader, visit.fields.get("q", "")
    newest = {"order": "newest", "limit": _EVENTS_ON_A_PAGE}
    if words:
        found = await search.find(broker, reader, visit.query(SearchQuery, "q", "after", **newest))
    else:
        found = await history_reads.replay(
            broker, reader, visit.query(ReplayQuery, "after", **newest)
        )
    terms = sorted((term.text for term in Wanted(words).terms), key=len, reverse=True)
    matches = re.compile(f"((?:{'|'.join(map(re.escape, terms))})+)", re.IGNORECASE)
    hits = [Hit(event, _excerpt(event, matches if terms else None)) for event in found.items]
    values = {"words": words, "hits": hits, "more": found.more}
    return Page("history", values | {"is_id": await _is_id(visit, words)})


def _excerpt(event: views.Event, matches: re.Pattern[str] | None) -> list[str]:
    said = text.said(event)
    if matches is None:
        return [text.excerpt(said, _EXCERPT)]
    # What matched may lie deeper, as in a tool's arguments.
    first = matches.search(said) or matches.search(text_of(event.body))
    start = max(0, first.start() - _BEFORE_A_MATCH) if first else 0
    around = ("…" if start else "") + (first.string if first else said)[start:]
    return matches.split(text.excerpt(around, _EXCERPT))


async def _is_id(visit: Visit, words: str) -> bool:
    with suppress(Refusal):
        if len(words.split()) == 1:
            await history_reads.lineage(visit.broker, visit.reader, words, Paging(limit=1))
            return True
    return False


async def show_lineage(visit: Visit) -> Page:
    if not (identifier := visit.fields.get("id", "")[:200]):
        raise invalid("No id was given.", "Search for one, such as t-1, on the History page.")
    paging = visit.query(Paging, "after", limit=_EVENTS_DRAWN)
    found = await history_reads.lineage(visit.broker, visit.reader, identifier, paging)
    why = None
    with suppress(Refusal):  # an event or a provider has a lineage, but is never stuck
        why = await diagnosis.get(visit.broker, visit.reader, identifier)
    values = {
        "id": identifier,
        "why": why,
        "more": found.more,
        "subject": next((each for each in found.items if str(each.event_id) == identifier), None),
        "drawing": _draw_lineage(found.items) if found.items else None,
    }
    return Page("lineage", values)
