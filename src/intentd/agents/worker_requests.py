"""What someone who has just opened a task is told, on the command line and in MCP alike."""

from pathlib import Path

from intentd.client import Client
from intentd.protocol import views
from intentd.text.quoting import one_line
from intentd.text.tasks import standing
from intentd.text.workers import work_so_far

_START_SECONDS = 5


def _has_verdict(task: views.Task) -> bool:
    worker = task.worker
    if worker is None or worker.folder:
        return True
    return worker.state != "starting" and worker.waits_for != "runner"


def opening_words(client: Client, task_id: str, *, here: bool) -> str:
    """It waits a moment for a worker's start, so that a missing client is named at once."""
    task = client.task(task_id)
    if task.worker is None:
        return standing(task)
    from intentd.client.project import branch_of, work_not_on

    task, folder = (
        client.await_task(task_id, _START_SECONDS, _has_verdict),
        Path(client.folder or Path.cwd()),
    )
    assert task.worker
    lines = [standing(task), *work_so_far(task.worker)]
    target = task.worker.target or branch_of(folder)
    if not here and task.worker.state != "ended" and (unseen := work_not_on(target, folder)):
        lines.append(
            f"It starts from {one_line(target or '')}, so it will not see this checkout's "
            f"{unseen}. "
            "With `here`, it would."
        )
    return "\n".join(lines)
