"""Board: tasks by state."""

from functools import partial
from itertools import islice
from typing import Any, NamedTuple, get_args

from intentd.console.reads import TaskFilter
from intentd.console.visit import Page, Visit
from intentd.kernel.records import Participant
from intentd.kernel.rights import sees_participant
from intentd.kernel.routing import is_within, known_project
from intentd.kernel.state import StoredState
from intentd.protocol.requests import FINAL_STATUSES, TaskQuery, TaskStatus
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Relation, Task

_IN_A_COLUMN = 20
_IN_AN_ENDED_COLUMN = 5
_IN_ONE_STATE = 100


# The parts that an agent can have in a task, each with its heading.
_PARTS: dict[str, tuple[Relation, str]] = {
    "held": ("assignee", "Held by"),
    "offered": ("candidate", "Offered to"),
    "requested": ("requester", "Requested by"),
}


class Tile(NamedTuple):
    task: Task
    title: str
    is_doomed: bool


class Column(NamedTuple):
    status: str
    total: int
    tasks: list[Tile]
    more: bool


class Group(NamedTuple):
    """All tasks, or those in which the chosen agent has one `part`."""

    part: str | None
    heading: str | None
    columns: list[Column]


async def show(visit: Visit) -> Page:
    query = visit.query(TaskQuery, "status", "project", "after", assignee=visit.fields.get("agent"))
    read = partial(_read, visit.reader, query, visit.fields.get("part"))
    return Page("board", await visit.broker.readers.scan(read))


def _as_known(state: StoredState, reader: Participant, typed: str | None) -> str | None:
    """A confined reader's spelling is kept, since correcting it would reveal the project."""
    return known_project(state, typed) if is_within(reader, typed) else typed


def _read(
    reader: Participant, query: TaskQuery, part: str | None, state: StoredState
) -> dict[str, Any]:
    project, agent = _as_known(state, reader, query.project), query.assignee
    only = None if query.status == "active" else query.status

    def tile(task: Task) -> Tile:
        is_doomed = not task.is_final and bool(task_reads.ended_dependencies(state, task))
        return Tile(task, task_reads.title(state, task), is_doomed)

    def column(chosen: TaskFilter, status: str) -> Column:
        most = _IN_AN_ENDED_COLUMN if status in FINAL_STATUSES else _IN_A_COLUMN
        most = _IN_ONE_STATE if only else most
        found = list(islice(chosen.newest(state.db, status, query.after), most + 1))
        tiles = list(map(tile, found[:most]))
        return Column(status, chosen.count(state.db, status), tiles, more=len(found) > most)

    def columns_of(stake: tuple[str, Relation] | None) -> list[Column]:
        chosen = TaskFilter(reader, project, stake)
        return [column(chosen, status) for status in ([only] if only else get_args(TaskStatus))]

    groups = [
        Group(name, f"{heading} {agent}", columns_of((agent, relation)))
        for name, (relation, heading) in _PARTS.items()
        if agent and (part == name or part not in _PARTS)
    ] or [Group(None, None, columns_of(None))]
    columns = [each for group in groups for each in group.columns]
    seen = [each for each in state.unretired() if sees_participant(reader, each)]
    here = [each for each in seen if not each.is_host]
    projects = {project, *(each.project for each in seen)}
    projects |= {task.project for each in columns for task, *_ in each.tasks}
    return {
        "groups": groups,
        "final": FINAL_STATUSES,
        "total": sum(each.total for each in columns),
        "only": only,
        "project": project,
        "agent": agent,
        "projects": sorted(filter(None, projects)),
        "names": sorted({name for name in (agent, *(p.name for p in here)) if name}),
        "roles": sorted({role for each in here for role in each.roles}),
    }
