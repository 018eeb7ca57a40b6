"""One task: why it is stuck, what it depends on, what was handed in, and its thread."""

from collections import deque
from functools import partial

from starlette.responses import Response

from intentd.console.drawings import dependencies
from intentd.console.visit import Page, Visit
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol.requests import Paging
from intentd.subjects.history import reads as history_reads
from intentd.subjects.overview import diagnosis
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import sees_task
from intentd.web.replies import download

_EVENTS_ON_A_PAGE = 60
_MOST_TASKS_DRAWN = 60


async def show(visit: Visit) -> Page:
    broker, reader = visit.broker, visit.reader
    task = await task_reads.get(broker, reader, visit.fields["task_id"])
    paging = visit.query(Paging, "after", order="newest", limit=_EVENTS_ON_A_PAGE)
    thread = await history_reads.thread(broker, reader, task.thread_id, paging)
    related, cut = await broker.readers.scan(partial(_related, reader, task.task_id))
    drawing = dependencies.draw(related) if len(related) > 1 else None
    why = await diagnosis.get(broker, reader, task.task_id)
    values = {"task": task, "why": why, "thread": thread, "drawing": drawing, "cut": cut}
    return Page("task", values)


def _related(
    reader: Participant, task_id: str, state: StoredState
) -> tuple[list[dependencies.Node], bool]:
    """What it waits for and what waits for it, the nearest first; and whether there are more."""
    found: dict[str, Task] = {}
    frontier = deque([(task_id, ["depends_on", "dependents"])])
    while frontier and len(found) < _MOST_TASKS_DRAWN:
        next_id, directions = frontier.popleft()
        if next_id not in found and sees_task(reader, task := state.require(Task, next_id)):
            found[next_id] = task
            frontier += ((other, [way]) for way in directions for other in getattr(task, way))
    nodes = [
        dependencies.Node(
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
