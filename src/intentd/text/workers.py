"""Workers in words."""

from datetime import datetime

from intentd.protocol import views
from intentd.text.phrases import cost, with_text
from intentd.text.quoting import one_line

_MOST_FILES_SHOWN = 50


def clock_time(moment: datetime) -> str:
    local = moment.astimezone()
    return (
        f"{local:%H:%M}"
        if local.date() == datetime.now().astimezone().date()
        else f"{local:%a %d %b %H:%M}"
    )


def awaited(worker: views.Worker) -> str:
    from intentd.protocol.workers import WAIT_WORDS  # most commands show no worker

    what = WAIT_WORDS.get(worker.waits_for or "", one_line(worker.waits_for or ""))
    until = f", until {clock_time(worker.until)}" if worker.until else ""
    return what + (f" ({worker.approval_id})" if worker.approval_id else "") + until


def _never_started(worker: views.Worker) -> bool:
    return worker.outcome == "crashed" and worker.base is None


def worker_state(worker: views.Worker) -> str:
    """To follow the worker's name."""
    if _never_started(worker):
        return f"could not start: {one_line(worker.reason or '')}"
    if worker.state == "ended":
        going_on = f". Approve {worker.approval_id} to go on" if worker.approval_id else ""
        return f"has ended ({worker.outcome}): {one_line(worker.reason or '')}{going_on}"
    if worker.waits_for:
        return f"{'is queued, and ' * (worker.state == 'queued')}waits for {awaited(worker)}"
    return f"is {worker.state}"


def spending(spent: views.Spending | views.Usage) -> str:
    return cost(spent.input_tokens + spent.output_tokens, spent.cost_usd)


def work_so_far(worker: views.Worker) -> list[str]:
    """What its client said of its last stop, and the files that the task's workers have changed."""
    heading = "The error was:" if _never_started(worker) else f"{worker.client} said:"
    lines = [with_text(heading, worker.said)] if worker.said else []
    if worker.changed_files:
        shown = worker.files[:_MOST_FILES_SHOWN]
        more = f" (the first {len(shown)})" if worker.changed_files > len(shown) else ""
        heading = (
            f"{worker.changed_files} file(s) changed so far{more}, saved as {worker.snapshot}:"
        )
        lines.append(with_text(heading, "\n".join(shown)))
    if worker.branch:
        lines.append(f"Its changes are on the branch {one_line(worker.branch)}.")
    return lines


def way_on(worker: views.Worker) -> str:
    """For a worker that has ended before its task has."""
    kept = f"Its work is kept in {one_line(worker.folder)}. " if worker.folder else ""
    return (
        f"{kept}`intentd task reassign {worker.task_id} --to new:{worker.client}` goes on with it."
    )


def worker_card(worker: views.Worker) -> str:
    lines = [f"{worker.worker_id} ({worker.client}, on {worker.task_id}) {worker_state(worker)}."]
    if worker.folder:
        start = f", from {one_line(worker.target)}" if worker.target else ""
        lines.append(f"Its worktree is {one_line(worker.folder)}{start}.")
    lines += [f"It has used {spending(worker.usage)}.", *work_so_far(worker)]
    if worker.activity:
        lines.append(with_text("Lately:", "\n".join(worker.activity[-5:])))
    return "\n".join(lines)
