"""The reads that only the console needs, such as all that waits for one person."""

import heapq
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice, takewhile
from operator import attrgetter

from intentd.kernel.broker import Broker
from intentd.kernel.delivery import cursor_of
from intentd.kernel.inboxes import UNREAD
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import hook_facts as h
from intentd.protocol.requests import FINAL_STATUSES, MAX_PAGE_ITEMS, ApprovalQuery, Paging
from intentd.store.connection import Connection, Row
from intentd.store.log import COLUMNS, EventRow
from intentd.store.moments import to_us
from intentd.store.select import Select
from intentd.store.views import VIEWS
from intentd.subjects.approvals import reads as approval_reads
from intentd.subjects.approvals.records import Approval
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.reads import only_visible_tasks
from intentd.subjects.tasks.records import Relation, Task
from intentd.subjects.tasks.visible_events import only_visible_events
from intentd.text.events import every_kind


class TaskFilter:
    """The tasks that `reader` sees, of one project, and in which one agent has one part."""

    def __init__(
        self, reader: Participant, project: str | None, stake: tuple[str, Relation] | None
    ) -> None:
        self._reader, self._project, self._stake = reader, project, stake

    def count(self, db: Connection, status: str) -> int:
        [(count,)] = self._select("count(*)", status).page(db, "1", Paging())
        return int(count)

    def newest(self, db: Connection, status: str, before: int = 0) -> Iterator[Task]:
        paging = Paging(after=before, order="newest")
        rows = self._select("t.record", status).page(db, "t.event_id", paging)
        return map(VIEWS[Task].from_row, rows)

    def _select(self, selection: str, status: str) -> Select:
        select = Select(f"SELECT {selection} FROM tasks t").equal("t.status", status)
        # Concatenating keeps the planner on the index by status.
        select.equal("t.project || ''", self._project)
        if self._stake:
            select.where(
                "t.event_id IN (SELECT task_event_id FROM stakes WHERE participant = ? "
                "AND relation = ? AND active = ?)",
                *self._stake,
                int(status not in FINAL_STATUSES),
            )
        return only_visible_tasks(select, self._reader)


def newest_unread(
    db: Connection, name: str, cursor: int, kinds: Sequence[str]
) -> Iterator[EventRow]:
    """This reads the index by kind, since a person's inbox may hold years of progress reports."""
    sql = (
        f"SELECT {COLUMNS} FROM events e WHERE e.kind = ? AND e.event_id > ? AND EXISTS "
        f"(SELECT 1 FROM inbox i WHERE {UNREAD} AND i.event_id = e.event_id) "
        "ORDER BY e.event_id DESC"
    )
    streams = [map(EventRow._make, db.stream(sql, (kind, cursor, name, cursor))) for kind in kinds]
    return heapq.merge(*streams, key=attrgetter("event_id"), reverse=True)


def newest_since(db: Connection, reader: Participant, kind: str, since: datetime) -> Iterator[Row]:
    """Each event's time, sender and facts.

    No index has the time, so the walk ends at the first event that is too old.
    """
    since_us = to_us(since)
    select = Select("SELECT e.created_at_us, e.sender, e.facts FROM events e").equal("e.kind", kind)
    rows = only_visible_events(select, reader).page(db, "e.event_id", Paging(order="newest"))
    return takewhile(lambda row: row[0] >= since_us, rows)


REMINDERS = (h.HookFired.KIND,)
# The rest of a person's inbox either opens an approval or only says that work goes on.
NEWS = tuple(kind for kind, facts in every_kind().items() if facts.IS_NEWS)


def pending_approvals(state: StoredState, reader: Participant) -> Iterator[Approval]:
    """The approvals that `reader` may decide. The owner may decide any."""
    query = ApprovalQuery(status="pending", approver=None if reader.is_owner else reader.name)
    return approval_reads.visible(state, reader, query)


def unread(state: StoredState, reader: Participant, kinds: Sequence[str]) -> Iterator[EventRow]:
    cursor = cursor_of(state, reader.name).acked
    return newest_unread(state.db, reader.name, cursor, kinds)


async def waiting_event_ids(broker: Broker, reader: Participant) -> list[int]:
    """The event behind each thing that the tab's title counts."""

    def look(state: StoredState) -> list[int]:
        kinds = (
            (approval.event_id for approval in pending_approvals(state, reader)),
            (each.event_id for _, each in task_reads.questions_for(state.db, reader.name)),
            (row.event_id for row in unread(state, reader, REMINDERS)),
        )
        return [event_id for found in kinds for event_id in islice(found, MAX_PAGE_ITEMS)]

    return await broker.readers.scan(look)
