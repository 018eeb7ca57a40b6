"""Events one below the other, with rails from each cause to its consequences."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from intentd.protocol.views import Event

# The height of a row of the list beside it, in pages.css.
_ROW = 48
_LANE, _MOST_WIDTH, _MARGIN = 16, 96, 10


class Drawing(NamedTuple):
    dots: list[tuple[Event, float, int]]
    rails: list[str]
    width: float
    height: int


def draw(events: Sequence[Event]) -> Drawing:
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
