"""What a runner is told: the processes that it should have, and the work that it could take."""

from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from intentd.kernel.broker import Broker
from intentd.kernel.presenting import content
from intentd.kernel.state import StoredState
from intentd.protocol.intents import Checkout
from intentd.protocol.workers import Assignment, Order, Orders, Tidying
from intentd.subjects.tasks.records import Task
from intentd.subjects.workers.records import Job, Runner, Worker
from intentd.subjects.workers.rules import life, placing, reports

_MOST_OFFERS = 200


class Addition(NamedTuple):
    """What a later subject wants of runners.

    `under_way` gives the person of each piece of its work, and whether that needs a runner now.
    """

    under_way: Callable[[StoredState], Iterable[tuple[str, bool]]]
    to_orders: Callable[[StoredState, Runner, Orders], Orders]
    to_assignment: Callable[[StoredState, Job, Assignment], Assignment]


ADDITIONS: list[Addition] = []


def for_runner(broker: Broker, state: StoredState, runner: Runner) -> Orders:
    ready = (life.job_of(state, each) for each in placing.ready_for(broker.world(state), runner))
    running = life.processes_on(state, runner.runner_id)
    busy_tasks = {each.task_id for each in running}
    found = Orders(
        orders=[order_for(state, each) for each in running],
        offers=[assignment(state, j) for j in ready if j.runner_id is None][:_MOST_OFFERS],
        tidyings=[
            _tidying(state, job)
            for job in state.find(Job, needs_tidying=True)
            if job.runner_id == runner.runner_id and job.task_id not in busy_tasks
        ],
        has_others=any(
            each.runner_id != runner.runner_id and is_connected(broker, each)
            for each in state.find(Runner, person=runner.person)
        ),
    )
    for addition in ADDITIONS:
        found = addition.to_orders(state, runner, found)
    return replace(found, seen=sha256(msgspec.json.encode(found)).hexdigest()[:16])


def is_connected(broker: Broker, runner: Runner) -> bool:
    seen = broker.attendance.last_present_at(reports.presence_name(runner.runner_id))
    return seen is not None and (broker.clock.now() - seen).total_seconds() < 2


def assignment(state: StoredState, job: Job) -> Assignment:
    try:
        checkout = msgspec.convert(content(state, job.request).get("checkout"), Checkout)
    except msgspec.ValidationError:  # there was none, or it has been erased or masked
        checkout = None
    found = Assignment(
        task_id=job.task_id,
        key=job.key,
        project=job.project,
        clients=job.clients,
        requester=job.requester,
        by_person=state.roster()[job.requester].kind == "human",
        checkout=checkout,
        here=job.here,
        taken_from=job.taken_from,
        folder=job.folder,
        target=job.target,
        base=job.base,
        catch_up=job.catch_up,
    )
    for addition in ADDITIONS:
        found = addition.to_assignment(state, job, found)
    return found


def order_for(state: StoredState, worker: Worker) -> Order:
    job = life.job_of(state, worker)
    return Order(
        worker_id=worker.worker_id,
        client=worker.client,
        assignment=assignment(state, job),
        state=worker.state,
        outcome=worker.outcome,
        wanted=worker.process != "ending",
        run=worker.run,
        turn=worker.turn,
        prompt=worker.prompt,
        session=worker.session,
        seconds_left=job.seconds_cap - job.seconds,
        agreed=job.agreed,
        version=worker.last_event_id,
    )


def _tidying(state: StoredState, job: Job) -> Tidying:
    task = state.require(Task, job.task_id)
    named = (content(state, each.event_id).get("artifacts", ()) for each in task.submissions)
    return Tidying(
        assignment=assignment(state, job),
        title=content(state, task.event_id)["title"],
        artifacts=tuple(artifact for artifacts in named for artifact in artifacts),
        accepted=job.accepted,
        is_scrap=job.reviews_work_of is not None,
    )
