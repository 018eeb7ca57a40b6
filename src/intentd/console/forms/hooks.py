"""The forms that move or cancel a hook."""

from typing import Any

from intentd.console.forms.sending import done, send
from intentd.console.visit import Done, Visit
from intentd.protocol import intents as i
from intentd.protocol.decoding import validate
from intentd.protocol.problems import invalid


async def move_hook(visit: Visit) -> Done:
    if not (schedule := _changed_schedule(visit)):
        return Done(f"Nothing was changed, so {visit.fields['hook_id']} stays as it is.")
    body = visit.given("text") | {"schedule": schedule}
    reply = await send(visit, i.RescheduleHook, body, **visit.given("hook_id"))
    awaits = f", and needs the approval {reply.approval_id}" if reply.approval_id else ""
    return done(reply, f"{reply.hook_id} is moved{awaits}.")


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
    reply = await send(visit, i.CancelHook, visit.given("text"), **visit.given("hook_id"))
    return done(reply, f"{reply.hook_id} is cancelled.")
