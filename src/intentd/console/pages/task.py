"""One task: why it is stuck, what it depends on, what was handed in, and its thread."""

from collections import defaultdict, deque
from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple
from unicodedata import east_asian_width

from starlette.responses import Response

from intentd.console.pages import agents, workers
from intentd.console.visit import Page, Visit
from intentd.kernel.records import Participant
from intentd.kernel.rights import keeps
from intentd.kernel.state import StoredState
from intentd.protocol.requests import Paging
from intentd.subjects.approvals import reads as approval_reads
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import sees_approval
from intentd.subjects.history import reads as history_reads
from intentd.subjects.overview import diagnosis
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import sees_task
from intentd.subjects.workers.routes import read_worker
from intentd.web.replies import download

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


def _draw(nodes: Sequence[Node]) -> Drawing:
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


_EVENTS_ON_A_PAGE = 60
_MOST_TASKS_DRAWN = 60


async def show(visit: Visit) -> Page:
    broker, reader = visit.broker, visit.reader
    task = await task_reads.get(broker, reader, visit.fields["task_id"])
    paging = visit.query(Paging, "after", order="newest", limit=_EVENTS_ON_A_PAGE)
    thread = await history_reads.thread(broker, reader, task.thread_id, paging)
    related, cut = await broker.readers.scan(partial(_related, reader, task.task_id))
    drawing = _draw(related) if len(related) > 1 else None
    why = await diagnosis.get(broker, reader, task.task_id)
    values: dict[str, Any] = {
        "task": task,
        "why": why,
        "thread": thread,
        "drawing": drawing,
        "cut": cut,
    }
    values["clients"] = workers.client_choices(visit)
    values |= await broker.readers.scan(partial(_ways_on, visit, task.task_id))
    if task.worker:
        values["worker"] = await read_worker(broker, reader, task.task_id)
    return Page("task", values)


def _ways_on(visit: Visit, task_id: str, state: StoredState) -> dict[str, Any]:
    task, reader = state.require(Task, task_id), visit.reader
    awaited = (state.roster()[name] for name in (*task.assignees, *task.candidates))
    decided = (
        state.get(Approval, each.approval_id) for each in task.submissions if each.approval_id
    )
    return {
        "projects": workers.project_choices(visit, state),
        "heirs": agents.heirs(visit, state, task.project),
        "gone": [
            each.name
            for each in awaited
            if visit.broker.attendance.is_closed(each) and keeps(reader, each)
        ],
        "lost": diagnosis.lost_dependency(state, reader, task),
        "decisions": {
            each.approval_id: approval_reads.present(state, each)
            for each in decided
            if each and each.status == "rejected" and sees_approval(state, reader, each)
        },
    }


def _related(reader: Participant, task_id: str, state: StoredState) -> tuple[list[Node], bool]:
    """The task's dependencies and dependents, nearest first, and whether there are more."""
    found: dict[str, Task] = {}
    frontier = deque([(task_id, ["depends_on", "dependents"])])
    while frontier and len(found) < _MOST_TASKS_DRAWN:
        next_id, directions = frontier.popleft()
        if next_id not in found and sees_task(reader, task := state.require(Task, next_id)):
            found[next_id] = task
            frontier += ((other, [way]) for way in directions for other in getattr(task, way))
    nodes = [
        Node(
            task.task_id,
            task_reads.title(state, task),
            task.status,
            tuple(other for other in task.depends_on if other in found),
        )
        for task in sorted(found.values(), key=lambda task: task.event_id)
    ]
    return nodes, any(other not in found for other, _ in frontier)


async def artifact(visit: Visit) -> Response:
    task_id, sha256 = visit.fields["task_id"], visit.fields["sha256"]
    return download(*await task_reads.artifact_file(visit.broker, visit.reader, task_id, sha256))
