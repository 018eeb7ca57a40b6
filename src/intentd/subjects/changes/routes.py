"""The routes of projects' settings and of diffs, and the one on which a runner reports."""

from functools import partial

from intentd.kernel.broker import Broker
from intentd.kernel.identity import RunnerOf
from intentd.kernel.records import Participant
from intentd.kernel.submit import a_user, submit
from intentd.kernel.transaction import Transaction
from intentd.protocol import changes as wire
from intentd.protocol.names import Label
from intentd.protocol.problems import invalid, not_found
from intentd.protocol.pruning import Work
from intentd.scanning.scan import mask_credentials
from intentd.subjects.changes import reads, reporting, steps
from intentd.subjects.changes.records import Change
from intentd.subjects.changes.rules import projects
from intentd.subjects.changes.work import work_under
from intentd.subjects.workers.dispatch import own_runner
from intentd.subjects.workers.routes import for_runner
from intentd.web.routes import Routes

routes = Routes()


@routes.on("GET", "/project-settings")
async def read_project(
    broker: Broker, caller: Participant, query: wire.ProjectQuery
) -> wire.Project:
    """How your runners check and land the changes to a project."""
    return await broker.readers.lookup(lambda state: reads.project(state, caller, query.project))


@routes.on("PATCH", "/project-settings")
async def set_project(
    broker: Broker, caller: Participant, body: wire.ProjectChange
) -> wire.Project:
    """Change your settings for a project. For the owner or a person."""
    commands = [each for each in (body.setup, *(body.checks or ())) if each]
    if mask_credentials(commands)[1]:
        raise invalid(
            "A command holds what looks like a credential, and the log would keep it for good.",
            "Checks run code that an agent wrote, so they get no credentials. Leave it out.",
        )

    def job(transaction: Transaction) -> None:
        transaction.append(projects.set_up(transaction.world, caller, body))

    await submit(broker, caller, "set up a project", job, may=a_user)
    return await read_project(broker, caller, body)


@routes.on("GET", "/tasks/{task_id}/diff")
async def read_diff(broker: Broker, caller: Participant, task_id: str) -> wire.ChangeDiff:
    """The diff of a task's latest change."""
    return await broker.readers.scan(lambda state: reads.diff(state, caller, task_id))


@routes.on("POST", "/runners/{runner_id}/changes/{task_id}/reports", access="runner", bulky=True)
async def report_on_change(
    broker: Broker, caller: RunnerOf, runner_id: Label, task_id: str, body: wire.StepReport
) -> wire.StepReported:
    """Say what came of a step. The broker decides what follows."""

    def job(transaction: Transaction) -> wire.StepReported:
        state, person = transaction.state, caller.person
        change = state.get(Change, task_id)
        if change is None or change.person != person.name:
            raise not_found("task", task_id)
        if not own_runner(state, person, runner_id) or change.runner_id not in (None, runner_id):
            return wire.StepReported()
        transaction.flush()
        reporting.record(transaction, runner_id, change, body)
        transaction.flush()
        return wire.StepReported(steps.step_for(state, state.require(Change, task_id)))

    return await for_runner(broker, caller, job)


@routes.on("GET", "/work/{key}")
async def read_work(broker: Broker, caller: Participant, key: str) -> Work:
    """Whether the snapshots and logs that a runner keeps under this key are still needed."""
    return await broker.readers.scan(partial(work_under, caller, key))
