"""History: search, the latest events, and the lineage of any id."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time
from itertools import count, pairwise
from typing import NamedTuple

from intentd.console import text
from intentd.console.visit import Page, Visit
from intentd.protocol import views
from intentd.protocol.problems import Refusal, invalid
from intentd.protocol.requests import Paging, ReplayQuery, SearchQuery
from intentd.protocol.views import Event
from intentd.store.search_terms import MOST_CHARACTERS_INDEXED, Wanted
from intentd.subjects.history import reads as history_reads
from intentd.subjects.history import search
from intentd.subjects.overview import diagnosis
from intentd.text.matching import matches, strings_in
from intentd.zones import moment_of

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
    within = {"order": "newest", "limit": _EVENTS_ON_A_PAGE, **_days(visit)}
    if words:
        query = visit.query(SearchQuery, "q", "after", "sender", **within)
        found = await search.find(broker, reader, query)
    else:
        latest = visit.query(ReplayQuery, "after", "sender", **within)
        found = await history_reads.replay(broker, reader, latest)
    terms = [term.text for term in Wanted(words).terms]
    hits = await asyncio.to_thread(lambda: [Hit(e, _excerpt(e, terms)) for e in found.items])
    values = {"words": words, "hits": hits, "more": found.more}
    return Page("history", values | {"is_id": await _is_id(visit, words)})


def _days(visit: Visit) -> dict[str, str]:
    """Both days are included whole, as the reader's calendar has them."""
    try:
        return {
            name: moment_of(
                datetime.combine(
                    date.fromisoformat(day), time.min if name == "since" else time.max
                ),
                visit.zone,
            ).isoformat()
            for name, day in visit.given("since", "until").items()
        }
    except (ValueError, OverflowError):
        raise invalid("One of the dates is not a date.", "Give one such as 2027-01-05.") from None


def _excerpt(event: views.Event, terms: list[str]) -> list[str]:
    source = text.said(event)[:MOST_CHARACTERS_INDEXED]
    first = next(matches(source, terms), None)
    if terms and not first:  # what matched may lie deeper, as in a tool's arguments
        deeper = "\n".join(strings_in(event.body))[:MOST_CHARACTERS_INDEXED]
        if first := next(matches(deeper, terms), None):
            source = deeper
    start = max(0, first[0] - _BEFORE_A_MATCH) if first else 0
    line = text.excerpt(("…" if start else "") + source[start:], _EXCERPT)
    edges = [0, *(edge for span in matches(line, terms) for edge in span), len(line)]
    return [line[begin:end] for begin, end in pairwise(edges)]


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
