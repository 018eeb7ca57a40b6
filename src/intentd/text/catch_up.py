"""Where an agent stands, for a model that has just started or lost its context."""

from intentd.protocol import views
from intentd.text import hooks
from intentd.text.approvals import approval_heading
from intentd.text.phrases import traits
from intentd.text.quoting import one_line, quoted
from intentd.text.tasks import task_line

# Under 500 tokens even for text that takes a token for every three bytes.
CATCH_UP_BYTES = 1400

# Approvals that show on their task or hook, or that their asker cannot act on.
_LISTED_ELSEWHERE = ("claim", "result", "hook", "provider", "permission")
_MOST_LINES = (50, 20, 12, 8, 5, 3, 2, 1, 0)


def catch_up(now: views.Status) -> str:
    """As much of the status as fits. What is left out is counted, never dropped silently."""
    for most in _MOST_LINES:
        text = _status(now, most, title_width=40)
        if len(text.encode()) <= CATCH_UP_BYTES:
            break
    return text


def full_status(now: views.Status) -> str:
    return _status(now, None, title_width=120)


def has_work(now: views.Status) -> bool:
    """Whether a catch-up would say anything but who is here."""
    return bool(now.unread or any(_sections(now, 1).values()))


def _sections(now: views.Status, width: int) -> dict[str, list[str]]:
    me = now.me.participant_id
    held = [task for task in now.held if me in task.assignees]
    return {
        "You hold": [task_line(task, width) for task in held],
        "Questions for you": [
            f"{each.task_id} #{each.event_id} from {each.sender} {quoted(each.text or '', width)}"
            for each in now.questions
        ],
        "For you to decide": [
            f"{approval_heading(each)} {quoted(each.title, width)}"
            for each in now.approvals
            if me in each.approvers
        ],
        "Offered to you": [f"{task.task_id} {quoted(task.title, width)}" for task in now.offers],
        "You delegated": [task_line(task, width) for task in now.requested if task not in held],
        "You asked approval for": [
            f"{each.approval_id} {quoted(each.title, width)}"
            for each in now.approvals
            if each.requester == me and each.subject not in _LISTED_ELSEWHERE
        ],
        "Your hooks": [hooks.hook_line(each, width) for each in now.hooks],
        "You reserved": [
            quoted(path, width)
            for each in now.reservations
            if each.holder == me
            for path in each.paths
        ],
    }


def _who(each: views.Participant) -> str:
    own = traits([*each.roles, *(f"cap:{skill}" for skill in each.capabilities)], width=72)
    about = filter(
        None,
        (
            "human" * (each.kind == "human"),
            "worker" * each.is_worker,
            each.client and traits([each.client], width=30),
            own,
            each.branch and f"on {traits([each.branch], width=48)}",
            each.stopped or each.presence,
        ),
    )
    return f"{each.participant_id} ({' '.join(about)})"


def _status(now: views.Status, most: int | None, title_width: int) -> str:
    me = now.me
    where = f" in project {one_line(me.project, 60)}" if me.project else ""
    roles = f" ({traits(me.roles, width=80)})" if me.roles else ""
    unread = f"{now.unread} unread: call inbox." if now.unread else "Nothing unread."
    lines = [f"You are {me.participant_id}{roles}{where}. {unread}"]
    if me.taint:
        source = one_line(str(me.taint), 100)
        lines.append(f"You read untrusted output ({source}): your side effects need approval.")
    others = [each for each in now.participants if each.participant_id != me.participant_id]
    others.sort(key=lambda each: each.presence == "offline")
    cut = False
    for title, items in (_sections(now, title_width) | {"Here": list(map(_who, others))}).items():
        if not items:
            continue
        shown = items[:most]
        more = [f"+{len(items) - len(shown)} more"] if len(shown) < len(items) else []
        cut = cut or bool(more)
        inline = title in ("Here", "You reserved") and most is not None
        lines.append(f"{title}: {', '.join(shown + more)}" if inline else f"{title}:")
        lines += [] if inline else (f"- {item}" for item in shown + more)
    if cut:
        lines.append("For the rest: show id=status.")
    elif now.truncated:
        lines.append(f"These lists have more than is shown: {', '.join(now.truncated)}.")
    return "\n".join(lines)
