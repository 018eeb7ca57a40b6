"""Reading approvals, and waiting for their decisions."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from intentd.kernel import all_record_queries, presenting
from intentd.kernel.all_records import Approval, Participant
from intentd.kernel.broker import Broker
from intentd.kernel.rights import sees_approval
from intentd.kernel.routing import known_project
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.problems import not_found
from intentd.protocol.requests import ApprovalQuery


async def get(
    broker: Broker, reader: Participant, approval_id: str, wait_seconds: float
) -> views.Approval:
    def look(state: StoredState) -> views.Approval:
        approval = state.get(Approval, approval_id)
        if approval is None or not sees_approval(state, reader, approval):
            raise not_found("approval", approval_id)
        return presenting.approval(state, approval)

    return await broker.waiters.until(
        approval_id,
        wait_seconds,
        lambda: broker.readers.lookup(look),
        lambda approval: approval.status != "pending",
    )


async def listing(
    broker: Broker, reader: Participant, query: ApprovalQuery
) -> views.Page[views.Approval]:
    def look(state: StoredState) -> views.Page[views.Approval]:
        found = visible(state, reader, replace(query, project=known_project(state, query.project)))
        return presenting.page(found, query.limit, partial(presenting.approval, state))

    return await broker.readers.scan(look)


def visible(state: StoredState, reader: Participant, query: ApprovalQuery) -> Iterator[Approval]:
    return (
        approval
        for approval in all_record_queries.approvals(state.db, query)
        if (query.approver is None or query.approver in approval.approvers)
        and sees_approval(state, reader, approval)
    )
