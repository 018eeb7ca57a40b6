"""Finding tasks, and presenting them as views."""

import heapq
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from intentd.kernel.broker import Broker
from intentd.kernel.presenting import content, event
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.world import union
from intentd.protocol import views
from intentd.protocol.masks import REDACTED
from intentd.protocol.problems import not_found
from intentd.protocol.requests import (
    ACTIVE_STATUSES,
    FINAL_STATUSES,
    Paging,
    TaskQuery,
)
from intentd.store import blobs, log
from intentd.store.connection import Connection
from intentd.store.select import Select
from intentd.store.views import VIEWS
from intentd.subjects.tasks.records import Question, Relation, Submission, Task
from intentd.subjects.tasks.rules.machine import sees_task

GUEST_OF = "SELECT task_id FROM stakes WHERE participant = ? AND relation = 'guest'"

# What later subjects add to a task's view.
ADDITIONS: list[Callable[[Broker, StoredState, Task, views.Task], views.Task]] = []


async def get(broker: Broker, reader: Participant, task_id: str) -> views.Task:
    def look(state: StoredState) -> views.Task:
        task = state.get(Task, task_id)
        if task is None or not sees_task(reader, task):
            raise not_found("task", task_id)
        return present_in_full(broker, state, task)

    return await broker.readers.lookup(look)


async def artifact_file(
    broker: Broker, reader: Participant, task_id: str, sha256: str
) -> tuple[str, bytes]:
    """The name and the bytes of a task's artifact."""

    def look(state: StoredState) -> tuple[str, bytes]:
        task = state.get(Task, task_id)
        for event_id in task.artifacts if task and sees_task(reader, task) else ():
            found = present_artifact(state, event_id)
            if found.sha256 == sha256 and (data := blobs.get(state.db, sha256)) is not None:
                return found.name, data
        raise not_found("artifact", sha256)

    return await broker.readers.scan(look)


# --- Queries ---


def visible(db: Connection, reader: Participant, query: TaskQuery) -> Iterator[Task]:
    """One ordered index walk for each status or kind of stake asked for, merged."""
    parties: list[tuple[str | None, Relation]] = [
        (query.assignee, "assignee"),
        (query.offered_to, "candidate"),
        (query.requester, "requester"),
    ]
    stakes = [(name, relation) for name, relation in parties if name]
    if stakes:
        position = "s.task_event_id"
        actives = [query.status not in FINAL_STATUSES] if query.status else [True, False]
        status = None if query.status == "active" else query.status
        selects = [_with_stake(*stakes[0], active).equal("t.status", status) for active in actives]
    else:
        position = "t.event_id"
        statuses = ACTIVE_STATUSES if query.status == "active" else (query.status,)
        selects = [Select("SELECT t.record FROM tasks t").equal("t.status", s) for s in statuses]
    streams: list[Iterator[Task]] = []
    for select in selects:
        for name, relation in stakes[1:]:
            select.where(
                "t.task_id IN (SELECT task_id FROM stakes WHERE participant = ? AND relation = ?)",
                name,
                relation,
            )
        only_visible_tasks(select.equal("t.project", query.project), reader)
        streams.append(map(VIEWS[Task].from_row, select.page(db, position, query)))
    return heapq.merge(*streams, key=attrgetter("event_id"), reverse=query.order == "newest")


def active_tasks_of(db: Connection, name: str, relation: Relation) -> Iterator[Task]:
    rows = _with_stake(name, relation, True).page(db, "s.task_event_id", Paging())
    return map(VIEWS[Task].from_row, rows)


def questions_for(db: Connection, name: str) -> Iterator[tuple[Task, Question]]:
    for task in active_tasks_of(db, name, "asked"):
        yield from ((task, question) for question in task.questions if name in question.asked)


def _with_stake(name: str, relation: Relation, active: bool) -> Select:
    select = Select("SELECT t.record FROM stakes s CROSS JOIN tasks t")
    return select.where(
        "s.participant = ? AND s.relation = ? AND s.active = ? AND t.task_id = s.task_id",
        name,
        relation,
        int(active),
    )


def only_visible_tasks(select: Select, reader: Participant) -> Select:
    """The SQL for `sees_task`, for tasks aliased `t`."""
    if reader.is_owner:
        return select
    in_project, project = project_condition("t.project", reader)
    return select.where(f"{in_project} OR t.task_id IN ({GUEST_OF})", *project, reader.name)


def project_condition(column: str, reader: Participant) -> tuple[str, tuple[Any, ...]]:
    """The SQL for `reader.belongs_to(column)`, and its parameters."""
    if projects := reader.projects:
        return f"{column} IN ({', '.join('?' * len(projects))})", projects
    return "1 = 1" if reader.is_person else f"{column} IS NULL", ()


# --- Views ---


def present(state: StoredState, record: Task) -> views.Task:
    request = content(state, record.event_id)
    return views.Task(
        task_id=record.task_id,
        status=record.status,
        title=request["title"],
        text=request.get("text"),
        constraints=_listed(request.get("constraints")),
        deliverables=_listed(request.get("deliverables")),
        requester=record.requester,
        assignees=record.assignees,
        offered_to=record.offered,
        declined_by=record.declined,
        thread_id=record.thread_id,
        project=record.project,
        priority=record.priority,
        assignment=record.assignment,
        depends_on=record.depends_on,
        follow_up_of=record.follow_up_of,
        lease_seconds=record.lease_seconds,
        stale=any(holder.stale for holder in record.holders),
        percent=record.percent,
        questions=tuple(present_question(state, record.task_id, each) for each in record.questions),
        submissions=tuple(_submission(state, each) for each in record.submissions),
        waiting_on=() if record.is_final else _obstacles(state, record),
        cards=tuple(_card(state, each) for each in record.cards),
        artifacts=tuple(present_artifact(state, each) for each in record.artifacts),
        created_at=record.created_at,
        updated_at=record.updated_at,
        event_id=record.event_id,
    )


def present_in_full(broker: Broker, state: StoredState, task: Task) -> views.Task:
    """The view also has its worker, and names the closed windows that the task waits for."""
    shown, roster = present(state, task), state.roster()
    for add in ADDITIONS:
        shown = add(broker, state, task, shown)
    awaited = union(*(each.who for each in shown.waiting_on))
    if not (awaited or task.is_final or task.unmet):
        awaited = task.assignees or task.candidates
    closed = tuple(name for name in awaited if broker.attendance.is_closed(roster[name]))
    return replace(shown, closed_windows=closed) if closed else shown


def title(state: StoredState, record: Task) -> str:
    title: str = content(state, record.event_id)["title"]
    return title


def title_for(state: StoredState, reader: Participant, record: Task) -> str | None:
    """None if the reader may not see the task."""
    return title(state, record) if sees_task(reader, record) else None


def present_question(state: StoredState, task_id: str, record: Question) -> views.Question:
    return views.Question(
        event_id=record.event_id,
        task_id=task_id,
        sender=record.asker,
        to=record.asked,
        blocking=record.blocking,
        text=content(state, record.event_id).get("text"),
    )


def present_artifact(state: StoredState, event_id: int) -> views.Artifact:
    created = event(state, log.require(state.db, event_id))
    return views.Artifact(
        event_id=event_id,
        sender=created.sender,
        name=created.body.get("name", REDACTED),
        media_type=created.body.get("media_type"),
        sha256=created.body["sha256"],
        size_bytes=created.body["size_bytes"],
    )


def _submission(state: StoredState, record: Submission) -> views.Submission:
    written = content(state, record.event_id)
    return views.Submission(
        event_id=record.event_id,
        sender=record.by,
        approval_id=record.approval_id,
        status=record.status,
        text=written.get("text"),
        artifacts=_listed(written.get("artifacts")),
    )


def _card(state: StoredState, event_id: int) -> views.Card:
    shown = event(state, log.require(state.db, event_id))
    card = shown.body.get("card", {"type": "text", "text": REDACTED})
    return views.Card(event_id=event_id, sender=shown.sender, card=card)


def ended_dependencies(state: StoredState, record: Task) -> dict[str, str]:
    """Those that the task waits for in vain, each with its status."""
    needed = (state.require(Task, each) for each in record.unmet)
    return {each.task_id: each.status for each in needed if each.is_final}


def _obstacles(state: StoredState, record: Task) -> tuple[views.Obstacle, ...]:
    ended = ended_dependencies(state, record)
    return (
        *(
            views.Obstacle(kind="dependency", task_id=each, ended=ended.get(each))
            for each in record.unmet
        ),
        *(
            views.Obstacle(kind="question", event_id=each.event_id, who=each.asked)
            for each in record.questions
            if each.blocking
        ),
        *(
            views.Obstacle(kind="approval", approval_id=each.approval_id, who=each.approvers)
            for each in record.approvals
            if each.blocking or each.subject != "request"
        ),
    )


def _listed(value: str | list[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())
