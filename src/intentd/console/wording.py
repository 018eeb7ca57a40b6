"""What an event's sender wrote, to go under its headline."""

from intentd.protocol.masks import REDACTED
from intentd.protocol.views import Event
from intentd.text.events import facts_of

_SAID = ("title", "subject", "text", "message", "prompt", "name", "tool", "reason")


def said(event: Event) -> str:
    """Facts are left to the headline. An offer repeats its request, so its title is enough."""
    if event.redacted:
        return REDACTED
    facts = declared.__struct_fields__ if (declared := facts_of(event)) else ()
    body = {name: value for name, value in event.body.items() if name not in facts}
    if isinstance(params := body.get("params"), dict):
        body |= params
    parts = map(body.get, ("title",) if event.kind == "task_offered" else _SAID)
    return "\n\n".join(each for each in parts if each and isinstance(each, str))
