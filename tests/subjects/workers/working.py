"""Short ways to ask for a worker, and to see how it stands."""

from intentd.client import Audience
from intentd.protocol.taint import Taint
from intentd.subjects.gateway.rules import taint

MINUTE, HOUR, DAY = 60, 3600, 86400


def ask_for(requester, clients="codex", **terms):
    """Gives the id of a task for a worker, in the project `app`."""
    to = Audience.parse(f"new:{clients}", project="app")
    return requester.request_task("Work", to=to, **terms).task_id


def at_work(runner, clients="codex", by=None, **terms):
    """The process of a new worker. The owner approves an agent's request."""
    owner = runner.place.owner
    task_id = ask_for(by or owner, clients, **terms)
    if asked := owner.worker(task_id).approval_id:
        owner.respond_approval(asked, "approved")
    [process] = runner.obey()
    assert process.task_id == task_id
    return process


def standing(reader, worker_or_task):
    """Such as "working", "waiting review" or "ended done"."""
    worker = reader.worker(worker_or_task)
    return " ".join(filter(None, (worker.state, worker.outcome or worker.waits_for)))


def pending(reader):
    return reader.approvals(status="pending").items


def heard(reader, kind):
    return [each for each in reader.inbox().items if each.kind == kind]


def names(processes):
    return [each.name for each in processes]


def make_tainted(story, name):
    source = Taint(provider_id="web", tool="fetch", delegation_id="d-1")
    story.apply(lambda world: taint.hand_over(world.state, name, source, 1))
