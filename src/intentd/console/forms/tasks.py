"""The forms that create a task, pass it on or end it, and say how its change is checked."""

from typing import Any

import msgspec

from intentd.console.forms.sending import done, fate, required, send
from intentd.console.visit import Done, Visit
from intentd.protocol import intents as i
from intentd.protocol.changes import ProjectChange
from intentd.protocol.problems import invalid
from intentd.subjects.changes import routes as change_routes
from intentd.subjects.workers import routes as worker_routes


def _audience(visit: Visit) -> Any:
    targets = required(visit, "to", "Whom to offer it to")
    project, queue = visit.fields.get("project"), "queue" in visit.fields
    try:
        return msgspec.to_builtins(i.Audience.parse(targets, project=project, queue=queue))
    except ValueError as error:
        raise invalid(f"{error}.") from None


async def create_task(visit: Visit) -> Done:
    body = visit.given("text", "assignment") | {
        "title": required(visit, "title", "The title"),
        "depends_on": visit.fields.get("depends_on", "").replace(",", " ").split(),
    }
    envelope = {"to": _audience(visit), **visit.given("priority")}
    reply = await send(visit, i.RequestTask, body, **envelope)
    offered = f", and {fate(reply)}" if reply.recipients else ""
    return done(reply, f"{reply.task_id} is created{offered}.", f"/tasks/{reply.task_id}")


async def reassign_task(visit: Visit) -> Done:
    reply = await send(visit, i.ReassignTask, {}, to=_audience(visit), **visit.given("task_id"))
    return done(reply, f"{reply.task_id} is reassigned.")


async def drop_dependency(visit: Visit) -> Done:
    body = {"dependency": required(visit, "dependency", "The dependency")}
    reply = await send(visit, i.DropDependency, body, **visit.given("task_id"))
    return done(reply, f"{reply.task_id} no longer waits for {body['dependency']}.")


async def stop_worker(visit: Visit) -> Done:
    stopped = await worker_routes.stop_worker(visit.broker, visit.reader, visit.fields["worker_id"])
    return Done(f"{stopped.worker_id} is stopped, and its work is kept.")


async def cancel_task(visit: Visit) -> Done:
    reply = await send(visit, i.CancelTask, visit.given("text"), **visit.given("task_id"))
    return done(reply, f"{reply.task_id} is cancelled.")


async def set_checks(visit: Visit) -> Done:
    """A blank field is not sent, and here it means that there are none."""
    checks = list(filter(None, map(str.strip, visit.fields.get("checks", "").splitlines())))
    wanted = visit.query(ProjectChange, "project", checks=checks, setup=visit.fields.get("setup"))
    found = await change_routes.set_project(visit.broker, visit.reader, wanted)
    return Done(f"{found.project} has {len(checks) or 'no'} check{'s' * (len(checks) != 1)}.")
