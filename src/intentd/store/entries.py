"""An event as rules see it."""

from datetime import UTC, datetime

from msgspec import Struct

from intentd.protocol.facts import Facts
from intentd.protocol.intents import Priority
from intentd.protocol.names import BROKER

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Entry(Struct, kw_only=True):
    """An event without its content. The log fills in `event_id`, `at` and `hash`.

    A `private` one is read only by its sender, its recipients and the owner. One that `quotes`
    another is shown with that event's content, so content is never stored twice.
    """

    facts: Facts
    sender: str = BROKER
    recipients: tuple[str, ...] = ()
    wakes: bool = True
    priority: Priority = "normal"
    private: bool = False
    project: str | None = None
    task_id: str | None = None
    thread_id: str | None = None
    approval_id: str | None = None
    hook_id: str | None = None
    delegation_id: str | None = None
    caused_by: int | None = None
    quotes: int | None = None
    event_id: int = 0
    at: datetime = EPOCH
    hash: str = ""
