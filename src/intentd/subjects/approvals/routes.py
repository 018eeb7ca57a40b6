"""The routes that read approvals. Asking and deciding are intents."""

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.protocol import requests, views
from intentd.subjects.approvals import reads as approval_reads
from intentd.web.routes import Routes

routes = Routes()


@routes.on("GET", "/approvals")
async def list_approvals(
    broker: Broker, caller: Participant, query: requests.ApprovalQuery
) -> views.Page[views.Approval]:
    """List approvals."""
    return await approval_reads.listing(broker, caller, query)


@routes.on("GET", "/approvals/{approval_id}")
async def read_approval(
    broker: Broker, caller: Participant, approval_id: str, query: requests.Wait
) -> views.Approval:
    """One approval. With `wait`, held open while it is pending; timing out changes nothing."""
    return await approval_reads.get(broker, caller, approval_id, query.wait)
