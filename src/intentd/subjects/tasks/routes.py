"""The routes that read tasks, and the one that hands a participant's work to another."""

from functools import partial

from msgspec.structs import replace

from intentd.kernel import inboxes, presenting
from intentd.kernel.broker import Broker
from intentd.kernel.delivery import cursor_of
from intentd.kernel.records import Participant
from intentd.kernel.routing import known_project
from intentd.kernel.state import StoredState
from intentd.kernel.submit import keeper_of
from intentd.kernel.transaction import Transaction
from intentd.protocol import requests, views
from intentd.store import log
from intentd.subjects.participants.commands import submit_and_show
from intentd.subjects.tasks import reads
from intentd.subjects.tasks.rules import machine
from intentd.web.routes import Routes

routes = Routes()


@routes.on("GET", "/tasks")
async def list_tasks(
    broker: Broker, caller: Participant, query: requests.TaskQuery
) -> views.Page[views.Task]:
    """List tasks. The status `active` is any that is not final."""

    def look(state: StoredState) -> views.Page[views.Task]:
        wanted = replace(query, project=known_project(state, query.project))
        present = partial(reads.present_in_full, broker, state)
        return presenting.page(reads.visible(state.db, caller, wanted), query.limit, present)

    return await broker.readers.scan(look)


@routes.on("GET", "/tasks/{task_id}")
async def read_task(broker: Broker, caller: Participant, task_id: str) -> views.Task:
    """One task, with its submissions and what it waits on."""
    return await reads.get(broker, caller, task_id)


@routes.on("POST", "/participants/{participant}/adopt")
async def adopt(
    broker: Broker, caller: Participant, participant: str, body: requests.Adoption
) -> views.Participant:
    """Hand a participant's work and unread items to `into`. For the owner or their person."""
    old, new = participant, body.into

    def job(transaction: Transaction) -> str:
        transaction.flush()
        state = transaction.state
        unread = inboxes.unread_items(transaction.db, old, cursor_of(state, old).acked)
        transaction.append(machine.adopt(state, old, new, map(log.to_entry, unread), caller.name))
        return new

    action = "hand work from one to another"
    return await submit_and_show(broker, caller, action, job, may=keeper_of(old, new))
