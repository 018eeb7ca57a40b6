"""Workers: what each is doing, and starting one."""

from functools import partial
from itertools import islice
from typing import Any

from intentd.console.visit import Page, Visit
from intentd.kernel.records import Participant, Project
from intentd.kernel.routing import is_within
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.names import ANY_CLIENT, fold
from intentd.protocol.workers import WorkerQuery
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Task
from intentd.subjects.workers import reads as worker_reads
from intentd.subjects.workers.routes import shown

_MOST_ACTIVE = 200
_MOST_ENDED = 20
_STATES = ("working", "starting", "waiting", "queued")


async def show(visit: Visit) -> Page:
    return Page("workers", await visit.broker.readers.scan(partial(_read, visit)))


def client_choices(visit: Visit) -> tuple[str, ...]:
    return (ANY_CLIENT, *visit.broker.settings.workers.known)


def project_choices(visit: Visit, state: StoredState) -> list[str]:
    """Those that have members or tasks, and those that this home has met as repositories."""
    reader: Participant = visit.reader
    known = {each.name for each in state.find(Project)}
    if reader.is_owner:
        known |= {each.name for each in (visit.gateway.home.path / "projects").glob("[!.]*")}
    return sorted(each for each in known if is_within(reader, each))


def _read(visit: Visit, state: StoredState) -> dict[str, Any]:
    def listed(query: WorkerQuery, most: int) -> list[tuple[views.Worker, Task, str]]:
        found = worker_reads.visible(state, visit.reader, query)
        pairs = ((each, state.require(Task, each.task_id)) for each in found)
        project = fold(visit.fields.get("project", ""))
        pairs = (pair for pair in pairs if project in ("", fold(pair[1].project or "")))
        return [
            (shown(visit.broker, visit.reader, state, w), t, task_reads.title(state, t))
            for w, t in islice(pairs, most)
        ]

    def query(position: str, **fixed: str) -> WorkerQuery:
        return visit.query(WorkerQuery, after=visit.fields.get(position, 0), **fixed)

    active = listed(query("active_after", state="active"), _MOST_ACTIVE + 1)
    ended = listed(query("after", state="ended", order="newest"), _MOST_ENDED + 1)
    return {
        "active": sorted(active[:_MOST_ACTIVE], key=lambda each: _STATES.index(each[0].state)),
        "more_active": active[_MOST_ACTIVE - 1][0].event_id if active[_MOST_ACTIVE:] else None,
        "ended": ended[:_MOST_ENDED],
        "more_ended": len(ended) > _MOST_ENDED,
        "clients": client_choices(visit),
        "projects": project_choices(visit, state),
    }
