"""What waits for one person: approvals, questions, and unread notices."""

from collections.abc import Iterator, Sequence
from itertools import islice

from intentd.console import queries
from intentd.kernel.broker import Broker
from intentd.kernel.delivery import cursor_of
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import hook_facts as h
from intentd.protocol.requests import MAX_PAGE_ITEMS, ApprovalQuery
from intentd.store.log import EventRow
from intentd.subjects.approvals import reads as approval_reads
from intentd.subjects.approvals.records import Approval
from intentd.subjects.tasks import reads as task_reads
from intentd.text.events import every_kind

REMINDERS = (h.HookFired.KIND,)
# The rest of a person's inbox either opens an approval or only says that work goes on.
NEWS = tuple(kind for kind, facts in every_kind().items() if facts.IS_NEWS)


def pending_approvals(state: StoredState, reader: Participant) -> Iterator[Approval]:
    """The owner may decide any."""
    query = ApprovalQuery(status="pending", approver=None if reader.is_owner else reader.name)
    return approval_reads.visible(state, reader, query)


def unread(state: StoredState, reader: Participant, kinds: Sequence[str]) -> Iterator[EventRow]:
    cursor = cursor_of(state, reader.name).acked
    return queries.newest_unread(state.db, reader.name, cursor, kinds)


async def keys(broker: Broker, reader: Participant) -> list[int]:
    """The event behind each thing that the tab's title counts."""

    def look(state: StoredState) -> list[int]:
        kinds = (
            (approval.event_id for approval in pending_approvals(state, reader)),
            (each.event_id for _, each in task_reads.questions_for(state.db, reader.name)),
            (row.event_id for row in unread(state, reader, REMINDERS)),
        )
        return [event_id for found in kinds for event_id in islice(found, MAX_PAGE_ITEMS)]

    return await broker.readers.scan(look)
