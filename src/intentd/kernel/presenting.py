"""Turning rows and records into what goes on the wire, with content joined in from the log."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec

from intentd.kernel import exposure, records
from intentd.kernel.presence import Attendance
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.facts import FACTS
from intentd.protocol.masks import REDACTED
from intentd.store import log
from intentd.store.log import EventRow
from intentd.store.moments import from_us

S = TypeVar("S")
T = TypeVar("T")

MAX_PAGE_BYTES = 4 * 1024 * 1024

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


def page(found: Iterable[S], limit: int, present: Callable[[S], T]) -> views.Page[T]:
    """A page ends at `limit` items, or sooner if they are large."""
    items: list[T] = []
    size_bytes = 0
    for each in found:
        if len(items) == limit or size_bytes > MAX_PAGE_BYTES:
            return views.Page(items, more=True)
        items.append(present(each))
        size_bytes += len(_encode(items[-1]))
    return views.Page(items, more=False)


def _written(state: StoredState, row: EventRow) -> dict[str, Any] | None:
    """The content that an event has or quotes, or None if that was erased."""
    if row.quotes is None:
        has_words = row.plain is not None or FACTS[row.kind].FREE_TEXT
        if has_words and '"taint"' in row.facts and (taint := log.to_entry(row).facts.taint):
            exposure.note(taint, row.event_id)
        return None if row.redacted else _decode(row.content or "{}")
    quoted = _written(state, log.require(state.db, row.quotes))
    if quoted and "body" in quoted:
        return quoted | {"body": FACTS[row.kind].quoted_body(quoted["body"])}
    return quoted


def event(state: StoredState, row: EventRow) -> views.Event:
    written = _written(state, row)
    content, facts = written or {}, _decode(row.facts)
    if "rejection" in facts:
        facts["rejection"] = rejection_in(row)
    return views.Event(
        event_id=row.event_id,
        kind=row.kind,
        intent_id=row.intent_id,
        sender=row.sender,
        recipients=row.recipient_names,
        task_id=row.task_id,
        thread_id=row.thread_id,
        approval_id=row.approval_id,
        hook_id=row.hook_id,
        delegation_id=row.delegation_id,
        caused_by=row.caused_by,
        created_at=from_us(row.created_at_us),
        body=content.get("body", {}) | facts,
        hash=row.hash,
        priority=row.priority,
        project=row.project,
        metadata=content.get("metadata", {}),
        redacted=written is None,
    )


def rejection_in(row: EventRow) -> dict[str, str] | None:
    """The `code`, `detail` and `hint` of the refusal that an event records, if it records one."""
    rejection = _decode(row.facts).get("rejection")
    if rejection is None:
        return None
    erased = {"detail": REDACTED, "hint": "Send a new intent."}
    return dict(rejection | (_decode(row.content)["rejection"] if row.content else erased))


def content(state: StoredState, event_id: int) -> dict[str, Any]:
    """What was written in an event. Where that was erased, its title and text say so."""
    written = _written(state, log.require(state.db, event_id))
    return {"title": REDACTED, "text": REDACTED} if written is None else written.get("body", {})


def participant(record: records.Participant, attendance: Attendance) -> views.Participant:
    return views.Participant(
        participant_id=record.name,
        kind=record.kind,
        roles=record.roles,
        capabilities=record.capabilities,
        project=record.project,
        client=record.client or record.worker_of,
        branch=record.branch,
        presence=attendance.presence(record.name),
        last_seen_at=attendance.last_present_at(record.name),
        retired=record.retired,
        taint=record.taint,
        event_id=record.event_id,
        person=record.person,
        confined_to=record.confined_to,
        is_worker=record.worker_of is not None,
    )
