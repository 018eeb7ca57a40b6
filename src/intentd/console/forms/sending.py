"""Sending what a form holds as an intent, and saying what came of it."""

from hashlib import sha256
from typing import Any

import msgspec

from intentd.console.visit import Done, Visit
from intentd.kernel import submit
from intentd.protocol import intents as i
from intentd.protocol import masks
from intentd.protocol.decoding import to_intent, validate
from intentd.protocol.problems import Refusal, invalid


def required(visit: Visit, name: str, what: str) -> str:
    if name not in visit.fields:
        raise invalid(f"{what} is missing.", "Fill it in, and send the form again.")
    return visit.fields[name]


async def send(visit: Visit, kind: type[i.Body], body: dict[str, Any], **fields: Any) -> i.Reply:
    """The same form sent twice is one intent. Corrected and sent again, it is another."""
    envelope = {"kind": kind.KIND, "body": body, **fields}
    encoded = msgspec.json.encode(envelope)
    if len(encoded) > (most_bytes := visit.broker.settings.limits.intent_bytes):
        detail = f"The text is over the limit of {most_bytes} bytes."
        raise Refusal("too_large", detail, "Put long content in a file, and send its path.")
    form_id = required(visit, "intent_id", "The form's `intent_id`")
    envelope["intent_id"] = f"{form_id}.{sha256(encoded).hexdigest()[:8]}"
    intent = to_intent(validate(envelope, i.Envelope))
    return await submit.send(visit.broker, visit.reader, intent)


def done(reply: i.Reply, said: str, page: str | None = None) -> Done:
    return Done(f"{said} {masks.notice(reply.masked)}" if reply.masked else said, page)


def fate(reply: i.Reply) -> str:
    """Words to follow "it is". They say "sent" only if someone gets the intent."""
    parts = [f"sent to {', '.join(reply.recipients)}"] if reply.recipients else []
    if reply.kept:
        parts.append(f"kept for whoever is offered {reply.task_id}")
    closed = "".join(f". The window of {name} is closed" for name in reply.closed_windows[:3])
    return (", and ".join(parts) or "recorded, but goes to nobody") + closed
