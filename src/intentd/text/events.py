"""Events in words."""

from collections.abc import Callable

from intentd.protocol import views
from intentd.text import gateway, hooks
from intentd.text.phrases import Body, awaits, globs, names, traits, with_text, written
from intentd.text.quoting import one_line

BOOKKEEPING = (
    "inbox_acked",
    "report_usage",
    "nudges_withdrawn",
    "chain_broken",
    "branch_changed",
    "outcome_heard",
)


def _requested(event: views.Event, body: Body) -> str:
    after = f", after {names(body['depends_on'])}" if body.get("depends_on") else ""
    mode = "" if body["assignment"] == "first" else f" ({body['assignment']})"
    if event.recipients:
        return f"{event.sender} offers {event.task_id} to {names(event.recipients)}{mode}{after}"
    return f"{event.sender} queues {event.task_id}{mode}{after}"


def _accepted(event: views.Event, body: Body) -> str:
    verb = "claims" if "opens" in body else "accepts"
    return f"{event.sender} {verb} {event.task_id}{awaits(event)}"


def _declined(event: views.Event, body: Body) -> str:
    verb = "gives up on" if body["failed"] else "hands back" if body["held"] else "declines"
    return f"{event.sender} {verb} {event.task_id}"


def _responded(event: views.Event, body: Body) -> str:
    verb = "approves" if body["decision"] == "approved" else "rejects"
    what = "" if body["subject"] == "request" else f", the {body['subject']}"
    granted = f", and grants it for the {body['grant']}" if "grant" in body else ""
    return f"{event.sender} {verb} {event.approval_id}{what}{_on(event)}{granted}"


def _on(event: views.Event) -> str:
    subject = event.task_id or event.delegation_id
    return f" on {subject}" if subject else ""


def _joined(event: views.Event, body: Body) -> str:
    roles = f" as {traits(body['roles'], ', ')}" if body["roles"] else ""
    return f"{body['participant_id']} joins{roles}" + (f" in {event.project}" * bool(event.project))


def _acked(event: views.Event, body: Body) -> str:
    read = [f"up to #{body['cursor']}"] if body["cursor"] else []
    read += (f"#{each}" for each in body.get("items", ()))
    return f"{event.sender} has read {names(read)}"


def _forwarded(event: views.Event, body: Body) -> str:
    where = event.task_id or event.thread_id or event.approval_id or "the log"
    if body.get("kept"):
        return f"{body['author']} wrote #{body['item']} in {where} for whoever is offered it"
    item = f"#{body['item']} {body['item_kind']} by {body['author']}"
    return f"forwarded from an adopted inbox: {item} in {where}"


def _work_waiting(event: views.Event, body: Body) -> str:
    parts = [f"{names(body['held'])} to finish"] if "held" in body else []
    parts += [f"{names(body['offered'])} to accept or decline"] if "offered" in body else []
    return f"{names(event.recipients)} still has {', and '.join(parts)}"


def _written(event: views.Event, body: Body) -> str:
    readers = [*event.recipients, *["whoever is offered the task"] * body.get("kept", False)]
    return f"{event.sender} writes to {names(readers)} in {event.task_id or event.thread_id}"


def _progress(event: views.Event, body: Body) -> str:
    percent = f" {body['percent']:g}%" if "percent" in body else " progress"
    return f"{event.sender} reports{percent} on {event.task_id}"


# A template sees the body's fields, and `who`, `to`, `task`, `approval`, `hook`, `request`
# and `where`.
HEADLINES: dict[str, str | Callable[[views.Event, Body], str]] = {
    "request_task": _requested,
    "task_offered": "{task} from {requester} is now offered to {to} ({reason})",
    "accept_task": _accepted,
    "decline_task": _declined,
    "task_unclaimed": "nobody is left to take {task}; reassign or cancel it",
    "ask_clarification": "{who} asks {to} about {task}",
    "answer_clarification": "{who} answers question {question} on {task}",
    "report_progress": _progress,
    "submit_result": lambda e, _: f"{e.sender} submits {e.task_id}{awaits(e)}",
    "task_completed": "{task} is completed",
    "task_failed": "{task} has failed",
    "cancel_task": "{who} cancels {task}",
    "reassign_task": lambda e, b: f"{e.sender} reassigns {e.task_id} to {names(b['candidates'])}",
    "task_handed_over": "{into} takes the place of {participant_id} on {task}",
    "task_stalled": "{task} is stale: {assignee} has gone silent",
    "lease_expired": "the lease of {assignee} on {task} has lapsed",
    "dependency_failed": "{task} cannot start: it depends on {dependency}, which is {status}",
    "request_approval": lambda e, _: f"{e.sender} asks for approval{_on(e)}{awaits(e)}",
    "respond_approval": _responded,
    "approval_expired": "{approval} expired with no decision",
    "approval_cancelled": "{approval} is cancelled: {reason}",
    "send_message": _written,
    "inbox_acked": _acked,
    "item_forwarded": _forwarded,
    "work_waiting": _work_waiting,
    "event_redacted": "{who} redacts #{event}",
    "participant_registered": _joined,
    "participant_changed": lambda _, b: f"{b['participant_id']} now has roles {list(b['roles'])}",
    "participant_retired": "{participant_id} is retired",
    "participant_returned": "{participant_id} is back",
    "participant_adopted": "{into} adopts the work of {participant_id}",
    "cancel_approval": "{who} withdraws {approval}",
    "request_permission": lambda e, _: f"{e.sender} needs a permission{awaits(e)}",
    "branch_changed": "{participant_id} is now on the branch {branch}",
    "window_nudged": "{participant_id} is nudged about its items up to #{through} ({route})",
    "nudges_withdrawn": "{participant_id} is owed its notice again",
    "chain_broken": "a human typed in the window of {participant_id}",
    "wakes_held": "the {brake} brake holds the wakes of {participant_id}; its items are kept",
    "wakes_paused": lambda e, b: f"{e.sender} pauses wakes for {b.get('participant_id', 'all')}",
    "wakes_resumed": lambda e, b: f"{e.sender} resumes wakes for {b.get('participant_id', 'all')}",
    "away_changed": lambda e, b: f"{e.sender} is {'away' if b['away'] else 'back'}",
    "reserve_paths": lambda e, b: f"{e.sender} reserves {globs(b['paths'])}{_on(e)}",
    "release_paths": lambda e, b: f"{e.sender} releases {globs(b['paths'])}",
    "reservation_ended": lambda _, b: (
        f"{b['holder']} lets go of {globs(b['paths'])}: {b['reason']}"
    ),
    "report_usage": "{who} used {input_tokens} input and {output_tokens} output tokens",
    "participant_invited": "{who} invites {participant_id}",
    "logged_in": "{participant_id} logs in from another machine",
    "logged_out": "{participant_id} logs a machine out",
    "token_issued": "{who} issues a token for {participant_id}",
    "tokens_revoked": "{who} revokes the tokens of {participant_id}",
    "end_thread": "{who} ends {where}",
    **hooks.HEADLINES,
    **gateway.HEADLINES,
}


def headline(event: views.Event) -> str:
    """What happened, in the broker's words alone: none of the sender's text is in it."""
    known = HEADLINES.get(event.kind, "{who}: {kind} in {where}")
    if callable(known):
        line = known(event, event.body)
    else:
        envelope = {
            "who": event.sender,
            "to": names(event.recipients),
            "kind": event.kind,
            "task": event.task_id,
            "approval": event.approval_id,
            "hook": event.hook_id,
            "request": event.delegation_id,
            "where": event.task_id or event.thread_id or event.approval_id or "the log",
        }
        line = known.format_map(event.body | envelope)
    if (origin := gateway.origin(event)) and event_text(event):
        line += f" [{origin}]"
    return one_line(line) + (" [high priority]" if event.priority == "high" else "")


def event_text(event: views.Event) -> str:
    if event.redacted:
        return "[redacted]"
    kind = event.body["item_kind"] if event.kind == "item_forwarded" else event.kind
    return gateway.TEXTS.get(kind, written)(event.body).strip("\n")


def event_block(event: views.Event, note: str = "") -> str:
    return with_text(f"#{event.event_id} {headline(event)}{note}", event_text(event))
