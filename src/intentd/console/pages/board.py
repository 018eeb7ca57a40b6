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
from intentd.subjects.tasks.records import Task

_IN_A_COLUMN = 20
_IN_AN_ENDED_COLUMN = 5
_IN_ONE_STATE = 100


class Column(NamedTuple):
    status: str
    total: int
    tasks: list[tuple[Task, str]]
    more: bool


async def show(visit: Visit) -> Page:
    query = visit.query(TaskQuery, "status", "project", "after", assignee=visit.fields.get("agent"))
    return Page("board", await visit.broker.readers.scan(partial(_read, visit.reader, query)))


def _as_known(state: StoredState, reader: Participant, typed: str | None) -> str | None:
    """A confined reader's spelling is kept, since correcting it would reveal the project."""
    return known_project(state, typed) if is_within(reader, typed) else typed


def _read(reader: Participant, query: TaskQuery, state: StoredState) -> dict[str, Any]:
    project, agent = _as_known(state, reader, query.project), query.assignee
    chosen = TaskFilter(reader, project, agent)
    only = None if query.status == "active" else query.status

    def column(status: str) -> Column:
        most = _IN_AN_ENDED_COLUMN if status in FINAL_STATUSES else _IN_A_COLUMN
        most = _IN_ONE_STATE if only else most
        found = list(islice(chosen.newest(state.db, status, query.after), most + 1))
        titled = [(t, task_reads.title(state, t)) for t in found[:most]]
        return Column(status, chosen.count(state.db, status), titled, more=len(found) > most)

    columns = [column(status) for status in ([only] if only else get_args(TaskStatus))]
    seen = [each for each in state.unretired() if sees_participant(reader, each)]
    here = [each for each in seen if not each.is_host]
    projects = {project, *(each.project for each in seen)}
    projects |= {task.project for each in columns for task, _ in each.tasks}
    return {
        "active": [each for each in columns if only or each.status not in FINAL_STATUSES],
        "ended": [each for each in columns if not only and each.status in FINAL_STATUSES],
        "total": sum(each.total for each in columns),
        "only": only,
        "project": project,
        "agent": agent,
        "projects": sorted(filter(None, projects)),
        "names": sorted({name for name in (agent, *(p.name for p in here)) if name}),
        "roles": sorted({role for each in here for role in each.roles}),
    }
