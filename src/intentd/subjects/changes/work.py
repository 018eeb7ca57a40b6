"""What the log knows of a task's files and refs, so that a machine can tell which may go."""

from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol.problems import not_found
from intentd.protocol.pruning import Work
from intentd.store import log
from intentd.subjects.changes.records import Change
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import sees_task
from intentd.subjects.workers.records import Job, Worker


def work_under(reader: Participant, key: str, state: StoredState) -> Work:
    """A key is a task's id and the start of an event's hash, which a restored log may lack."""
    task_id, _, mark = key.rpartition("-")
    task = state.get(Task, task_id)
    if not (task and mark and sees_task(reader, task) and _has_event(state, task, mark)):
        raise not_found("work", key)
    job, change = state.get(Job, task_id), state.get(Change, task_id)
    is_in_use = (
        (job and job.needs_tidying)
        or (change and change.live)
        or any(each.live for each in state.find(Worker, task_id=task_id))
    )
    end = None if is_in_use else task.end_event_id
    return Work(
        key=key,
        task_id=task_id,
        project=job.project if job else change.project if change else task.project,
        ended_at=log.to_entry(log.require(state.db, end)).at if end else None,
        target=(change and change.target) or (job and job.target) or None,
        base=job.base if job and job.key == key else None,
        submitted=change.commit if change else None,
        landed=change.landed if change else None,
    )


def _has_event(state: StoredState, task: Task, mark: str) -> bool:
    hashes = state.db.rows("SELECT hash FROM events WHERE thread_id = ?", (task.thread_id,))
    return any(each.startswith(mark) for (each,) in hashes)
