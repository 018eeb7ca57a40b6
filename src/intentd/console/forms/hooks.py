"""The forms that set a reminder, and move or cancel a hook."""

from intentd.console import moving
from intentd.console.forms.sending import done, required, send
from intentd.console.visit import Done, Visit
from intentd.protocol import intents as i
from intentd.protocol.hooks import Remind


async def move_hook(visit: Visit) -> Done:
    if not (schedule := moving.changes(visit)):
        return Done(f"Nothing was changed, so {visit.fields['hook_id']} stays as it is.")
    body = visit.given("text") | {"schedule": schedule}
    reply = await send(visit, i.RescheduleHook, body, **visit.given("hook_id"))
    awaits = f", and needs the approval {reply.approval_id}" if reply.approval_id else ""
    return done(reply, f"{reply.hook_id} is moved{awaits}.", "/schedule")


async def remind(visit: Visit) -> Done:
    note = {"target": visit.reader.name, "subject": required(visit, "text", "The reminder")}
    schedule = {"at": required(visit, "at", "The time"), "timezone": visit.zone.key}
    body = {"kind": Remind.NAME, "params": note, "schedule": schedule}
    reply = await send(visit, i.ScheduleHook, body)
    return done(reply, f"{reply.hook_id} is scheduled.")


async def cancel_hook(visit: Visit) -> Done:
    reply = await send(visit, i.CancelHook, visit.given("text"), **visit.given("hook_id"))
    return done(reply, f"{reply.hook_id} is cancelled.")
