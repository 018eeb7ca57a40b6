"""Listing tasks, approvals and hooks through their indexes."""

import heapq
from collections.abc import Iterator
from operator import attrgetter

from intentd.kernel.all_records import Approval, Hook, Participant, Question, Relation, Task
from intentd.kernel.all_visibility import only_visible_tasks
from intentd.protocol.hooks import HookQuery
from intentd.protocol.requests import (
    ACTIVE_STATUSES,
    FINAL_STATUSES,
    ApprovalQuery,
    Paging,
    TaskQuery,
)
from intentd.store.connection import Connection, Row
from intentd.store.select import Select
from intentd.store.views import VIEWS


def _merged(streams: list[Iterator[Task]], paging: Paging) -> Iterator[Task]:
    return heapq.merge(*streams, key=attrgetter("event_id"), reverse=paging.order == "newest")


def _with_stake(name: str, relation: Relation, active: bool) -> Select:
    select = Select("SELECT t.record FROM stakes s CROSS JOIN tasks t")
    return select.where(
        "s.participant = ? AND s.relation = ? AND s.active = ? AND t.task_id = s.task_id",
        name,
        relation,
        int(active),
    )


def active_tasks_of(db: Connection, name: str, relation: Relation) -> Iterator[Task]:
    rows = _with_stake(name, relation, True).page(db, "s.task_event_id", Paging())
    return map(VIEWS[Task].from_row, rows)


def questions_for(db: Connection, name: str) -> Iterator[tuple[Task, Question]]:
    for task in active_tasks_of(db, name, "asked"):
        yield from ((task, question) for question in task.questions if name in question.asked)


def with_tasks_or_unread_items(db: Connection) -> list[Row]:
    """Each one's name, newest first, and whether it has tasks. This reads every participant."""
    has_tasks = (
        "EXISTS (SELECT 1 FROM stakes WHERE participant = p.name "
        "AND relation IN ('assignee', 'requester', 'asked', 'candidate') AND active = 1)"
    )
    has_items = (
        "EXISTS (SELECT 1 FROM inbox WHERE participant = p.name "
        "AND event_id > coalesce(c.acked, 0) AND wakes = 1)"
    )
    return db.rows(
        f"SELECT p.name, {has_tasks} FROM participants p "
        f"LEFT JOIN inbox_cursors c ON c.participant = p.name WHERE {has_tasks} OR {has_items} "
        "ORDER BY p.event_id DESC"
    )


def count(db: Connection, shape: type[Task | Approval], status: str) -> int:
    return int(db.value(f"SELECT count(*) FROM {VIEWS[shape].table} WHERE status = ?", (status,)))


def tasks(db: Connection, reader: Participant, query: TaskQuery) -> Iterator[Task]:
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
    return _merged(streams, query)


def approvals(db: Connection, query: ApprovalQuery) -> Iterator[Approval]:
    """Whoever may see them: the caller applies the reader's rights."""
    select = (
        Select("SELECT record FROM approvals")
        .equal("status", query.status)
        .equal("subject", query.subject)
        .equal("project", query.project)
        .equal("task_id", query.task_id)
        .equal("asker", query.requester)
    )
    return map(VIEWS[Approval].from_row, select.page(db, "event_id", query))


def hooks(db: Connection, query: HookQuery) -> Iterator[Hook]:
    """Whoever may see them: the caller applies the reader's rights."""
    select = Select("SELECT record FROM hooks")
    if query.status == "active":
        select.where("live = 1")
    else:
        select.equal("status", query.status)
    for column in ("kind", "author", "target", "project", "task_id", "thread_id"):
        select.equal(column, getattr(query, column))
    return map(VIEWS[Hook].from_row, select.page(db, "event_id", query))
