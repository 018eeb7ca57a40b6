"""A change's whole diff, by file."""

from intentd.console.visit import Page, Visit
from intentd.subjects.changes.routes import read_diff
from intentd.subjects.tasks import reads as task_reads


async def show(visit: Visit) -> Page:
    task = await task_reads.get(visit.broker, visit.reader, visit.fields["task_id"])
    found = await read_diff(visit.broker, visit.reader, task.task_id)
    return Page("diff", {"task": task, "found": found})
