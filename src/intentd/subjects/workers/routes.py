"""The routes that show and stop workers, and those that a runner uses."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from intentd.kernel import presenting
from intentd.kernel.broker import Broker
from intentd.kernel.identity import RunnerOf, require_unrevoked
from intentd.kernel.records import Participant
from intentd.kernel.rights import keeps
from intentd.kernel.state import StoredState
from intentd.kernel.submit import a_user, anyone, submit
from intentd.kernel.transaction import Transaction
from intentd.kernel.waiters import LOG
from intentd.protocol import facts as f
from intentd.protocol import views
from intentd.protocol import worker_facts as w
from intentd.protocol import workers as wire
from intentd.protocol.names import Label
from intentd.protocol.problems import Refusal, not_found
from intentd.protocol.requests import Wait
from intentd.store import tokens
from intentd.store.entries import Entry
from intentd.subjects.workers import dispatch, orders, reads, reporting
from intentd.subjects.workers.dispatch import Dispatcher
from intentd.subjects.workers.records import Job, Worker
from intentd.subjects.workers.rules import life, stopping
from intentd.web.routes import Routes

routes = Routes()

T = TypeVar("T")


def shown(broker: Broker, reader: Participant, state: StoredState, worker: Worker) -> views.Worker:
    """An agent gets no activity, since those lines carry no taint."""
    view = reads.present(broker.world(state), state, worker)
    if not (worker.process and (reader.is_owner or reader.name == worker.person)):
        return view
    return replace(view, activity=broker.part(Dispatcher).activity.get(worker.worker_id, ()))


@routes.on("GET", "/workers")
async def list_workers(
    broker: Broker, caller: Participant, query: wire.WorkerQuery
) -> views.Page[views.Worker]:
    """List workers. The state `active` is any but `ended`."""

    def look(state: StoredState) -> views.Page[views.Worker]:
        found = reads.visible(state, caller, query)
        return presenting.page(found, query.limit, partial(shown, broker, caller, state))

    return await broker.readers.scan(look)


@routes.on("GET", "/workers/{worker_id}")
async def read_worker(broker: Broker, caller: Participant, worker_id: str) -> views.Worker:
    """One worker. A task's id stands for its latest."""
    return await broker.readers.lookup(
        lambda state: shown(broker, caller, state, reads.named(state, caller, worker_id))
    )


@routes.on("POST", "/workers/{worker_id}/stop")
async def stop_worker(broker: Broker, caller: Participant, worker_id: str) -> views.Worker:
    """End a worker's whole process tree, and keep its work. For its person or the requester."""

    def job(transaction: Transaction) -> str:
        worker = reads.named(transaction.state, caller, worker_id)
        transaction.append(stopping.stop(transaction.state, caller, worker))
        return worker.worker_id

    stopped = await submit(broker, caller, "stop a worker", job, may=anyone)
    return await read_worker(broker, caller, stopped)


@routes.on("DELETE", "/worker-grants")
async def revoke_worker_grants(broker: Broker, caller: Participant) -> wire.Revoked:
    """Have your agents ask again before they start workers. For the owner or a person."""
    job = partial(_note, caller, w.WorkerGrantsRevoked())
    return wire.Revoked(await submit(broker, caller, "revoke grants", job, may=a_user))


def _note(person: Participant, facts: f.Facts, transaction: Transaction) -> int:
    return transaction.append([Entry(facts=facts, sender=person.name, private=True)]).event_id


@routes.on("POST", "/runners/tokens", status=201)
async def issue_runner_token(broker: Broker, caller: Participant) -> wire.RunnerToken:
    """Get a token for a runner of your own. For the owner or a person."""
    token = tokens.mint()

    def job(transaction: Transaction) -> None:
        require_unrevoked(transaction.state, caller)
        _note(caller, w.RunnerTokenIssued(), transaction)
        tokens.add(transaction.db, token, tokens.RUNNER_HOLDER + caller.name)

    await submit(broker, caller, "issue a runner's token", job, may=a_user)
    return wire.RunnerToken(token)


@routes.on("DELETE", "/runners/tokens")
async def revoke_runner_tokens(broker: Broker, caller: Participant) -> wire.Revoked:
    """Revoke the tokens of all your runners and their workers. The runners then end."""

    def job(transaction: Transaction) -> int:
        tokens.revoke_all(transaction.db, tokens.RUNNER_HOLDER + caller.name)
        for worker in life.live_workers(transaction.state):
            if worker.person == caller.name and worker.process:
                tokens.revoke_all(transaction.db, worker.worker_id)
        return _note(caller, w.RunnerTokensRevoked(), transaction)

    return wire.Revoked(await submit(broker, caller, "revoke tokens", job, may=a_user, cost=0))


# --- For runners ---


async def for_runner(broker: Broker, caller: RunnerOf, job: Callable[[Transaction], T]) -> T:
    """Reports are not rate limited, since a lost one would leave a place taken."""
    return await submit(broker, caller.person, "report", job, may=anyone, cost=0, confined=False)


@routes.on("POST", "/runners/{runner_id}/orders", access="runner")
async def check_in(
    broker: Broker, caller: RunnerOf, runner_id: Label, query: Wait, body: wire.CheckIn
) -> wire.Orders:
    """Claim work, and learn which processes this runner should have."""
    return await dispatch.check_in(broker, caller.person, runner_id, body, query.wait)


@routes.on("POST", "/runners/{runner_id}/workers/{worker_id}/token", access="runner", status=201)
async def issue_worker_token(
    broker: Broker, caller: RunnerOf, runner_id: str, worker_id: str
) -> wire.RunnerToken:
    """Get the token of a worker that is starting. It lasts until that process has exited."""
    token = tokens.mint()

    def job(transaction: Transaction) -> None:
        worker = reporting.worker_on(transaction.state, caller.person, runner_id, worker_id)
        if worker.state != "starting":
            raise Refusal("wrong_state", f"{worker_id} is {worker.state}.", "Check in again.")
        tokens.revoke_all(transaction.db, worker_id)
        tokens.add(transaction.db, token, worker_id)

    await for_runner(broker, caller, job)
    broker.holders.forget()
    return wire.RunnerToken(token)


@routes.on("POST", "/runners/{runner_id}/workers/{worker_id}/reports", access="runner", bulky=True)
async def report_on_worker(
    broker: Broker, caller: RunnerOf, runner_id: str, worker_id: str, body: wire.Report
) -> wire.Reported:
    """Say what happened to a worker's process. The broker decides what follows."""

    def own_worker(state: StoredState) -> Worker:
        return reporting.worker_on(state, caller.person, runner_id, worker_id)

    def job(transaction: Transaction) -> wire.Reported:
        reporting.record(broker, transaction, own_worker(transaction.state), body)
        transaction.flush()
        worker = own_worker(transaction.state)
        return wire.Reported(
            orders.order_for(transaction.state, worker) if worker.process else None
        )

    if body.kind != "activity":
        return await for_runner(broker, caller, job)
    await broker.readers.lookup(own_worker)
    broker.part(Dispatcher).activity[worker_id] = body.lines
    broker.waiters.notify(LOG)  # so that the console draws them
    return wire.Reported()


@routes.on("POST", "/runners/{runner_id}/tasks/{task_id}/tidied", access="runner", bulky=True)
async def report_tidied(
    broker: Broker, caller: RunnerOf, runner_id: str, task_id: str, body: wire.Tidied
) -> wire.Reported:
    """Say what became of a completed task's worktree."""

    def job(transaction: Transaction) -> None:
        found = transaction.state.get(Job, task_id)
        if found is None or (found.person, found.runner_id) != (caller.person.name, runner_id):
            raise not_found("task", task_id)
        reporting.tidied(transaction, found, body)

    await for_runner(broker, caller, job)
    return wire.Reported()


@routes.on("POST", "/runners/{runner_id}/resumptions", access="runner")
async def report_resumption(
    broker: Broker, caller: RunnerOf, runner_id: Label, body: wire.Resumption
) -> wire.Reported:
    """Say that a closed window's headless run has begun or ended."""

    def job(transaction: Transaction) -> None:
        window = transaction.state.get(Participant, body.participant_id)
        if window is None or not keeps(caller.person, window):
            raise not_found("participant", body.participant_id)
        facts = w.WindowResumed(
            participant_id=window.name, runner_id=runner_id, exit_code=body.exit_code
        )
        transaction.append([Entry(facts=facts, project=window.project)])

    await for_runner(broker, caller, job)
    return wire.Reported()
