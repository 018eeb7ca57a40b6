"""The routes that read approvals. Asking and deciding are intents."""

from functools import partial

from msgspec.structs import replace

from intentd.kernel import presenting
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.routing import known_project
from intentd.kernel.state import StoredState
from intentd.protocol import requests, views
from intentd.protocol.problems import not_found
from intentd.subjects.approvals import reads
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import sees_approval
from intentd.web.routes import Routes

routes = Routes()


@routes.on("GET", "/approvals")
async def list_approvals(
    broker: Broker, caller: Participant, query: requests.ApprovalQuery
) -> views.Page[views.Approval]:
    """List approvals."""

    def look(state: StoredState) -> views.Page[views.Approval]:
        wanted = replace(query, project=known_project(state, query.project))
        found = reads.visible(state, caller, wanted)
        return presenting.page(found, query.limit, partial(reads.present, state))

    return await broker.readers.scan(look)


@routes.on("GET", "/approvals/{approval_id}")
async def read_approval(
    broker: Broker, caller: Participant, approval_id: str, query: requests.Wait
) -> views.Approval:
    """One approval. With `wait`, held open while it is pending; timing out changes nothing."""

    def look(state: StoredState) -> views.Approval:
        approval = state.get(Approval, approval_id)
        if approval is None or not sees_approval(state, caller, approval):
            raise not_found("approval", approval_id)
        return reads.present(state, approval)

    return await broker.waiters.until(
        approval_id,
        query.wait,
        lambda: broker.readers.lookup(look),
        lambda approval: approval.status != "pending",
    )
