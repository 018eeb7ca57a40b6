"""Tasks as boxes in columns, each to the right of all that it depends on."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple
from unicodedata import east_asian_width

BOX_WIDTH, BOX_HEIGHT = 200, 46
_GAP_X, _GAP_Y, _MARGIN = 44, 14, 8
_LABEL_CELLS = 26


class Node(NamedTuple):
    task_id: str
    title: str
    status: str
    depends_on: tuple[str, ...]


class Box(NamedTuple):
    node: Node
    label: str
    x: int
    y: int


class Drawing(NamedTuple):
    """Each edge is an SVG path, with the task that it starts from."""

    boxes: list[Box]
    edges: list[tuple[str, Node]]
    width: int
    height: int
    box_width: int = BOX_WIDTH
    box_height: int = BOX_HEIGHT


def draw(nodes: Sequence[Node]) -> Drawing:
    """`nodes` are oldest first, so each comes after those that it depends on."""
    depths: dict[str, int] = {}
    columns: defaultdict[int, list[Node]] = defaultdict(list)
    for node in nodes:
        depths[node.task_id] = max((depths[other] + 1 for other in node.depends_on), default=0)
        columns[depths[node.task_id]].append(node)
    boxes: dict[str, Box] = {}
    for depth, column in sorted(columns.items()):
        # Ordering by the height of what each depends on leaves few edges crossing.
        column.sort(key=lambda node: fmean([boxes[other].y for other in node.depends_on] or [0]))
        for row, node in enumerate(column):
            x, y = _MARGIN + depth * (BOX_WIDTH + _GAP_X), _MARGIN + row * (BOX_HEIGHT + _GAP_Y)
            boxes[node.task_id] = Box(node, _fitted(node.title), x, y)
    edges = [
        (_edge(boxes[other], box), boxes[other].node)
        for box in boxes.values()
        for other in box.node.depends_on
    ]
    width = max(box.x for box in boxes.values()) + BOX_WIDTH + _MARGIN
    height = max(box.y for box in boxes.values()) + BOX_HEIGHT + _GAP_Y
    return Drawing(list(boxes.values()), edges, width, height)


def _edge(start: Box, end: Box) -> str:
    x, y = start.x + BOX_WIDTH, start.y + BOX_HEIGHT // 2
    path = f"M{x} {y}"
    if end.x - x > _GAP_X:  # between two rows, so that it passes behind no box
        lane = start.y + BOX_HEIGHT + _GAP_Y // 2
        path += f"{_bend(x, y, lane)}H{end.x - _GAP_X}"
        x, y = end.x - _GAP_X, lane
    return path + _bend(x, y, end.y + BOX_HEIGHT // 2)


def _bend(x: int, from_y: int, to_y: int) -> str:
    middle = x + _GAP_X // 2
    return f"C{middle} {from_y} {middle} {to_y} {x + _GAP_X} {to_y}"


def _fitted(title: str) -> str:
    """SVG does not wrap or cut text."""
    line, cells = " ".join(title[:200].split()), 0
    for length, character in enumerate(line):
        cells += 2 if east_asian_width(character) in "WF" else 1
        if cells > _LABEL_CELLS:
            return f"{line[: length - 1].rstrip()}…"
    return line
