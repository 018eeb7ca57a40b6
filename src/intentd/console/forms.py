"""What each form does. All of them take the road that the API takes."""

from collections.abc import Awaitable, Callable
from functools import partial
from hashlib import sha256
from typing import Any

import msgspec

from intentd.console.visit import Done, Visit
from intentd.kernel import inboxes, submit
from intentd.protocol import intents as i
from intentd.protocol import masks
from intentd.protocol.decoding import to_intent, validate
from intentd.protocol.gateway import ProviderChange
from intentd.protocol.names import EventId, fold
from intentd.protocol.problems import Refusal, invalid
from intentd.subjects.gateway import evidence, providers, taint
from intentd.subjects.waking import routes as waking_routes
from intentd.subjects.workers import routes as worker_routes

_GRANTS = {"session": "for its session", "project": "for its project"}


def _required(visit: Visit, name: str, what: str) -> str:
    if name not in visit.fields:
        raise invalid(f"{what} is missing.", "Fill it in, and send the form again.")
    return visit.fields[name]


async def _send(visit: Visit, kind: type[i.Body], body: dict[str, Any], **fields: Any) -> i.Reply:
    """The same form sent twice is one intent. Corrected and sent again, it is another."""
    envelope = {"kind": kind.KIND, "body": body, **fields}
    encoded = msgspec.json.encode(envelope)
    if len(encoded) > (most_bytes := visit.broker.settings.limits.intent_bytes):
        detail = f"The text is over the limit of {most_bytes} bytes."
        raise Refusal("too_large", detail, "Put long content in a file, and send its path.")
    form_id = _required(visit, "intent_id", "The form's `intent_id`")
    envelope["intent_id"] = f"{form_id}.{sha256(encoded).hexdigest()[:8]}"
    intent = to_intent(validate(envelope, i.Envelope))
    return await submit.send(visit.broker, visit.reader, intent)


def _done(reply: i.Reply, said: str, page: str | None = None) -> Done:
    return Done(f"{said} {masks.notice(reply.masked)}" if reply.masked else said, page)


def _fate(reply: i.Reply) -> str:
    """Words to follow "it is". They say "sent" only if someone gets the intent."""
    parts = [f"sent to {', '.join(reply.recipients)}"] if reply.recipients else []
    if reply.kept:
        parts.append(f"kept for whoever is offered {reply.task_id}")
    closed = "".join(f". The window of {name} is closed" for name in reply.closed_windows[:3])
    return (", and ".join(parts) or "recorded, but goes to nobody") + closed


async def decide(visit: Visit) -> Done:
    choice = _required(visit, "decision", "The decision")
    body = visit.given("text") | {"digest": _required(visit, "digest", "The approval's digest")}
    body |= {"decision": "approved", "grant": choice} if choice in _GRANTS else {"decision": choice}
    reply = await _send(visit, i.RespondApproval, body, **visit.given("approval_id"))
    granted = f", and the same is allowed {_GRANTS[choice]}" if choice in _GRANTS else ""
    return _done(reply, f"{reply.approval_id} is {body['decision']}{granted}.")


async def answer(visit: Visit) -> Done:
    asked = validate(visit.fields["question"], int, at=".question", from_text=True)
    body = {"text": _required(visit, "text", "The answer"), "question": asked}
    reply = await _send(visit, i.AnswerClarification, body, **visit.given("task_id"))
    return _done(reply, f"The answer is {_fate(reply)}.")


async def write(visit: Visit) -> Done:
    body = {"text": _required(visit, "text", "The message")}
    reply = await _send(visit, i.SendMessage, body, **visit.given("thread_id"))
    return _done(reply, f"The message is {_fate(reply)}.")


async def mark_read(visit: Visit) -> Done:
    """Only the notices that the form names, since an inbox holds more than the page shows."""
    named = _required(visit, "shown", "What to mark as read").split()
    shown = validate(named, list[EventId], at=".shown", from_text=True)
    job = partial(inboxes.ack_items_in, visit.reader.name, shown)
    await submit.submit(visit.broker, visit.reader, "ack", job, may=submit.anyone, cost=0)
    return Done("Marked as read.")


def _audience(visit: Visit) -> Any:
    targets = _required(visit, "to", "Whom to offer it to")
    project, queue = visit.fields.get("project"), "queue" in visit.fields
    try:
        return msgspec.to_builtins(i.Audience.parse(targets, project=project, queue=queue))
    except ValueError as error:
        raise invalid(f"{error}.") from None


async def create_task(visit: Visit) -> Done:
    body = visit.given("text", "assignment") | {
        "title": _required(visit, "title", "The title"),
        "depends_on": visit.fields.get("depends_on", "").replace(",", " ").split(),
    }
    envelope = {"to": _audience(visit), **visit.given("priority")}
    reply = await _send(visit, i.RequestTask, body, **envelope)
    fate = f", and {_fate(reply)}" if reply.recipients else ""
    return _done(reply, f"{reply.task_id} is created{fate}.", f"/tasks/{reply.task_id}")


async def reassign_task(visit: Visit) -> Done:
    reply = await _send(visit, i.ReassignTask, {}, to=_audience(visit), **visit.given("task_id"))
    return _done(reply, f"{reply.task_id} is reassigned.")


async def stop_worker(visit: Visit) -> Done:
    stopped = await worker_routes.stop_worker(visit.broker, visit.reader, visit.fields["worker_id"])
    return Done(f"{stopped.worker_id} is stopped, and its work is kept.")


async def cancel_task(visit: Visit) -> Done:
    reply = await _send(visit, i.CancelTask, visit.given("text"), **visit.given("task_id"))
    return _done(reply, f"{reply.task_id} is cancelled.")


async def move_hook(visit: Visit) -> Done:
    if not (schedule := _changed_schedule(visit)):
        return Done(f"Nothing was changed, so {visit.fields['hook_id']} stays as it is.")
    body = visit.given("text") | {"schedule": schedule}
    reply = await _send(visit, i.RescheduleHook, body, **visit.given("hook_id"))
    awaits = f", and needs the approval {reply.approval_id}" if reply.approval_id else ""
    return _done(reply, f"{reply.hook_id} is moved{awaits}.")


def _changed_schedule(visit: Visit) -> dict[str, Any]:
    """The form also sends what each field showed, as `was_NAME`. What is left out is kept."""

    def changed(name: str) -> bool:
        return visit.fields.get(name) != visit.fields.get(f"was_{name}")

    schedule: dict[str, Any] = visit.given(*filter(changed, ("at", "cron")))
    if "at" not in schedule and (changed("until") or changed("max_runs")):
        # A new end replaces the old, so both of its parts are sent. The field lacks the seconds.
        if until := visit.fields.get("until" if changed("until") else "exact_until"):
            schedule["until"] = until
        if runs := visit.fields.get("max_runs"):
            schedule["max_runs"] = validate(runs, int, at=".max_runs", from_text=True)
        if not (until or runs):
            raise invalid("The hook would have no end.", "Fill in when it ends.")
    return schedule and schedule | visit.given("timezone")


async def cancel_hook(visit: Visit) -> Done:
    reply = await _send(visit, i.CancelHook, visit.given("text"), **visit.given("hook_id"))
    return _done(reply, f"{reply.hook_id} is cancelled.")


async def switch_wakes(visit: Visit) -> Done:
    name, paused = fold(visit.fields.get("agent", "")) or None, "pause" in visit.fields
    await waking_routes._pause(visit.broker, visit.reader, name, paused=paused)
    return Done(f"The wakes of {name or 'all agents'} are {'paused' if paused else 'resumed'}.")


async def switch_away(visit: Visit) -> Done:
    away = "away" in visit.fields
    await waking_routes._set_away(visit.broker, visit.reader, away)
    return Done("Permission prompts now come here." if away else "Welcome back.")


async def clear_taint(visit: Visit) -> Done:
    name = fold(_required(visit, "agent", "The agent"))
    await taint.clear(visit.broker, visit.reader, name)
    return Done(f"The taint of {name} is cleared.")


async def switch_provider(visit: Visit) -> Done:
    name, enabled = visit.fields["provider_id"], "enable" in visit.fields
    await providers.change(visit.gateway, visit.reader, name, ProviderChange(enabled=enabled))
    return Done(f"{name} is {'enabled' if enabled else 'disabled'}.")


async def revoke_grants(visit: Visit) -> Done:
    name = visit.fields["provider_id"]
    await providers.revoke_grants(visit.gateway, visit.reader, name, None)
    return Done(f"The grants for {name} are revoked.")


async def release_evidence(visit: Visit) -> Done:
    released = await evidence.release(visit.broker, visit.reader, visit.fields["evidence_id"])
    return Done(f"{released.evidence_id} is released.")


async def purge_evidence(visit: Visit) -> Done:
    purged = await evidence.purge(visit.broker, visit.reader, visit.fields["evidence_id"])
    return Done(f"{purged.evidence_id} is erased.")


FORMS: dict[str, Callable[[Visit], Awaitable[Done]]] = {
    "/approvals/{approval_id}/decide": decide,
    "/tasks/{task_id}/questions/{question}/answer": answer,
    "/threads/{thread_id}/write": write,
    "/inbox/read": mark_read,
    "/tasks": create_task,
    "/tasks/{task_id}/cancel": cancel_task,
    "/tasks/{task_id}/reassign": reassign_task,
    "/workers/{worker_id}/stop": stop_worker,
    "/hooks/{hook_id}/move": move_hook,
    "/hooks/{hook_id}/cancel": cancel_hook,
    "/wakes": switch_wakes,
    "/away": switch_away,
    "/taint/clear": clear_taint,
    "/providers/{provider_id}/switch": switch_provider,
    "/providers/{provider_id}/grants/revoke": revoke_grants,
    "/evidence/{evidence_id}/release": release_evidence,
    "/evidence/{evidence_id}/purge": purge_evidence,
}
