"""Fetching whatever an id stands for."""

import re
from collections.abc import Iterator
from contextlib import suppress

from intentd.client import Client, every
from intentd.protocol import views
from intentd.protocol.names import fold
from intentd.protocol.problems import Refusal, not_found

_KINDS = {
    "t": "task",
    "th": "thread",
    "a": "approval",
    "h": "hook",
    "d": "request",
    "act": "request",
    "ev": "evidence",
}


def id_kind(identifier: str) -> str | None:
    found = re.fullmatch(r"([a-z]+)-\d+", fold(identifier))
    return _KINDS.get(found[1]) if found else None


def predecessors(client: Client, task: views.Task) -> list[views.Task]:
    """The tasks that it depends on which are completed, and which the reader may see."""
    found = []
    for task_id in task.depends_on:
        with suppress(Refusal):
            found.append(client.task(task_id))
    return [each for each in found if each.status == "completed"]


def event_by_id(client: Client, identifier: str) -> views.Event:
    digits = fold(identifier).removeprefix("#")
    if not re.fullmatch(r"[1-9][0-9]{0,17}", digits):
        raise Refusal(
            "not_found",
            f"{identifier[:80]!r} is not an id.",
            "Ids look like t-1 (task), th-1 (thread), a-1 (approval), h-1 (hook), d-1 (request) "
            "or 17 (event).",
        )
    for event in client.replay(after=int(digits) - 1, limit=1).items:
        if event.event_id == int(digits):
            return event
    raise not_found("event", digits)


def diagnosis_of(client: Client, identifier: str) -> views.Diagnosis | None:
    """Some ids, such as an event's, stand for nothing that can be stuck."""
    try:
        return client.diagnose(identifier)
    except Refusal as refusal:
        if refusal.code != "not_found":
            raise
        return None


def timeline(client: Client, thread_id: str) -> Iterator[views.ThreadEvent]:
    def page(after: int | None, limit: int) -> views.Page[views.ThreadEvent]:
        thread = client.thread(thread_id, after=after, limit=limit)
        return views.Page(thread.items, thread.more)

    return every(page)
