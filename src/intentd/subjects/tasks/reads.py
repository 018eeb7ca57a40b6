"""Reading tasks."""

from functools import partial

from msgspec.structs import replace

from intentd.kernel import all_record_queries, presenting
from intentd.kernel.all_records import Participant, Task
from intentd.kernel.broker import Broker
from intentd.kernel.rights import sees_task
from intentd.kernel.routing import known_project
from intentd.kernel.state import StoredState
from intentd.kernel.world import union
from intentd.protocol import views
from intentd.protocol.problems import not_found
from intentd.protocol.requests import TaskQuery
from intentd.store import blobs


def present(broker: Broker, state: StoredState, task: Task) -> views.Task:
    shown, roster = presenting.task(state, task), state.roster()
    awaited = union(*(each.who for each in shown.waiting_on))
    if not (awaited or task.is_final or task.unmet):
        awaited = task.assignees or task.candidates
    closed = tuple(name for name in awaited if broker.attendance.is_closed(roster[name]))
    return replace(shown, closed_windows=closed) if closed else shown


async def get(broker: Broker, reader: Participant, task_id: str) -> views.Task:
    def look(state: StoredState) -> views.Task:
        task = state.get(Task, task_id)
        if task is None or not sees_task(reader, task):
            raise not_found("task", task_id)
        return present(broker, state, task)

    return await broker.readers.lookup(look)


async def artifact(
    broker: Broker, reader: Participant, task_id: str, sha256: str
) -> tuple[str, bytes]:
    """Its name and its bytes."""

    def look(state: StoredState) -> tuple[str, bytes]:
        task = state.get(Task, task_id)
        for event_id in task.artifacts if task and sees_task(reader, task) else ():
            found = presenting.artifact(state, event_id)
            if found.sha256 == sha256 and (data := blobs.get(state.db, sha256)) is not None:
                return found.name, data
        raise not_found("artifact", sha256)

    return await broker.readers.scan(look)


async def listing(broker: Broker, reader: Participant, query: TaskQuery) -> views.Page[views.Task]:
    def look(state: StoredState) -> views.Page[views.Task]:
        found = all_record_queries.tasks(
            state.db, reader, replace(query, project=known_project(state, query.project))
        )
        return presenting.page(found, query.limit, partial(present, broker, state))

    return await broker.readers.scan(look)
