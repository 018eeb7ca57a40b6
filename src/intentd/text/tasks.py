"""Tasks in words."""

from intentd.protocol import views
from intentd.protocol.requests import FINAL_STATUSES
from intentd.text.changes import change_lines, change_state, place_of
from intentd.text.phrases import closed_windows, names, span, with_text, written
from intentd.text.quoting import one_line, quoted
from intentd.text.workers import work_so_far, worker_state

_TO_HOLDERS = {
    "assigned": " to",
    "submitted": " by",
    "completed": " by",
    "cancelled": ", last held by",
    "failed": ", last held by",
}


def state_of(task: views.Task) -> str:
    percent = f" {task.percent:g}%" if task.percent and task.status == "in_progress" else ""
    return task.status + percent + (" (stale)" if task.stale else "")


def waits_on(task: views.Task) -> str:
    """Why the task is not moving, or nothing if it is."""
    if task.change and task.status == "submitted" and (state := change_state(task.change)):
        return state
    if lost := next((each for each in task.waiting_on if each.ended), None):
        way_on = f"`intentd task drop-dependency {task.task_id} {lost.task_id}`"
        return f"can never start, as {lost.task_id} is {lost.ended}; {way_on} lets it"
    reasons = []
    for each in task.waiting_on:
        if each.kind == "question":
            reasons.append(f"{names(each.who)} to answer question {each.event_id}")
        elif each.kind == "approval":
            reasons.append(f"{names(each.who)} to decide {each.approval_id}")
        else:
            reasons.append(f"{each.task_id or each.kind} to be completed")
    if (worker := task.worker) and not reasons and task.status not in FINAL_STATUSES:
        return f"is for {worker.worker_id}, which {worker_state(worker)}"
    if task.status == "open" and not reasons:
        candidates = [name for name in task.offered_to if name not in task.declined_by]
        if candidates:
            reasons.append(f"{' or '.join(candidates)} to accept")
        else:
            reasons.append("a new offer, as all declined" if task.offered_to else "a match to join")
    if not task.closed_windows:
        return "waits for " + " and ".join(reasons) if reasons else ""
    awaited = " and ".join(reasons) or names(task.assignees)
    return f"waits for {awaited}, but {closed_windows(task.closed_windows)}"


def standing(task: views.Task) -> str:
    why = place_of(task.change) if task.change and task.change.landed else waits_on(task)
    return f"{task.task_id} is {state_of(task)}{f' and {why}' if why else ''}."


def task_label(task: views.Task, width: int = 60) -> str:
    relation = _TO_HOLDERS.get(task.status, ", held by")
    holders = f"{relation} {names(task.assignees)}" if task.assignees else ""
    return f"{task.task_id} {quoted(task.title, width)} {state_of(task)}{holders}"


def task_line(task: views.Task, width: int = 60) -> str:
    waiting = f"; {why}" if (why := waits_on(task)) else ""
    return task_label(task, width) + waiting


def task_card(task: views.Task, diagnosis: views.Diagnosis | None = None) -> str:
    facts = [f"requested by {task.requester}"]
    if task.assignees:
        facts.append(f"held by {names(task.assignees)}")
    if task.project:
        facts.append(f"project {one_line(task.project)}")
    if task.assignment != "first":
        facts.append(task.assignment)
    if task.lease_seconds:
        facts.append(f"lease {span(task.lease_seconds)}")
    if task.follow_up_of:
        facts.append(f"follows {task.follow_up_of}")
    request = {
        name: getattr(task, name) for name in ("title", "text", "constraints", "deliverables")
    }
    card = with_text(f"{task.task_id} is {state_of(task)}: {'; '.join(facts)}", written(request))
    has_landed = task.change and task.change.landed
    lines = [card, *(work_so_far(task.worker) if task.worker and not has_landed else ())]
    lines += change_lines(task.change) if task.change else ()
    says_more = (task.change and task.change.waits_for) or any(e.ended for e in task.waiting_on)
    if diagnosis and diagnosis.stuck and not says_more:
        lines.append(one_line(diagnosis.sentence))
    elif why := waits_on(task):
        lines.append(f"It {why}.")
    return "\n".join(lines)


def predecessor_card(task: views.Task) -> str:
    """What a task that depends on this one builds on."""
    result = next((each.text for each in task.submissions if each.status == "approved"), None)
    where = f", and {place_of(task.change)}" if task.change and task.change.landed else ""
    return with_text(f"It depends on {task_label(task)}{where}" + (":" if result else "."), result)


def artifact_line(artifact: views.Artifact) -> str:
    kind = f"{quoted(artifact.media_type, 60)}, " if artifact.media_type else ""
    return (
        f"{quoted(artifact.name, None)} from {artifact.sender} "
        f"({kind}{artifact.size_bytes:,} bytes, {artifact.sha256[:12]})"
    )
