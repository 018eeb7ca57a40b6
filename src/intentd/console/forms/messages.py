"""The forms that write to someone, or mark something as read."""

from functools import partial

from intentd.console.forms.sending import done, fate, required, send
from intentd.console.visit import Done, Visit
from intentd.kernel import inboxes, submit
from intentd.protocol import intents as i
from intentd.protocol.decoding import validate
from intentd.protocol.digest import Seen
from intentd.protocol.names import EventId
from intentd.subjects.digest import routes as digest_routes


async def answer(visit: Visit) -> Done:
    asked = validate(visit.fields["question"], int, at=".question", from_text=True)
    body = {"text": required(visit, "text", "The answer"), "question": asked}
    reply = await send(visit, i.AnswerClarification, body, **visit.given("task_id"))
    return done(reply, f"The answer is {fate(reply)}.")


async def write(visit: Visit) -> Done:
    body = {"text": required(visit, "text", "The message")}
    reply = await send(visit, i.SendMessage, body, **visit.given("thread_id"))
    return done(reply, f"The message is {fate(reply)}.")


async def mark_read(visit: Visit) -> Done:
    """Only the notices that the form names, since an inbox holds more than the page shows."""
    named = required(visit, "shown", "What to mark as read").split()
    shown = validate(named, list[EventId], at=".shown", from_text=True)
    job = partial(inboxes.ack_items_in, visit.reader.name, shown)
    await submit.submit(visit.broker, visit.reader, "ack", job, may=submit.anyone, cost=0)
    return Done("Marked as read.")


async def mark_digest_seen(visit: Visit) -> Done:
    await digest_routes.mark_digest_seen(visit.broker, visit.reader, visit.query(Seen, "through"))
    return Done("Your next digest starts here.")
