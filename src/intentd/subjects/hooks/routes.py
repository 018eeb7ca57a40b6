"""The routes for hooks. Scheduling, moving and cancelling are intents."""

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.protocol import views
from intentd.protocol.hooks import ApmlAnswer, BudgetQuery, HookQuery, PreviewRequest
from intentd.subjects.hooks import apml, reads
from intentd.web.routes import Routes

routes = Routes()


@routes.on("GET", "/hooks")
async def list_hooks(
    broker: Broker, caller: Participant, query: HookQuery
) -> views.Page[views.Hook]:
    """List hooks. The status `active` is pending or running."""
    return await reads.listing(broker, caller, query)


@routes.on("POST", "/hooks/preview")
async def preview_schedule(broker: Broker, body: PreviewRequest) -> views.Preview:
    """When a schedule would run. Nothing is stored."""
    return reads.preview(broker, body)


@routes.on("POST", "/hooks/apml")
async def admit_apml(
    broker: Broker, caller: Participant, body: ApmlAnswer
) -> views.Page[views.Hook]:
    """Put each hook in an APML answer through admission; one that fails is `rejected`."""
    return await apml.admit(broker, caller, body)


@routes.on("GET", "/hooks/{hook_id}")
async def read_hook(broker: Broker, caller: Participant, hook_id: str) -> views.Hook:
    """One hook, with its history."""
    return await reads.get(broker, caller, hook_id)


@routes.on("GET", "/budget")
async def read_budgets(broker: Broker, caller: Participant, query: BudgetQuery) -> views.Budgets:
    """The time now, and the tokens left for hooks: yours, or for a human every agent's."""
    return await reads.budgets(broker, caller, query.participant_id)
