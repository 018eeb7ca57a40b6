"""Turning rows and records into what goes on the wire, with content joined in from the log."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec

from intentd.kernel import all_records, exposure
from intentd.kernel.presence import Attendance
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.facts import TaskRequested
from intentd.protocol.intents import RequestTask
from intentd.store import log
from intentd.store.log import EventRow
from intentd.store.moments import from_us
from intentd.subjects.gateway import reads as gateway_reads
from intentd.subjects.gateway.records import Delegation

S = TypeVar("S")
T = TypeVar("T")

REDACTED = "[redacted]"
MAX_PAGE_BYTES = 4 * 1024 * 1024

_ROUTING_PARAMS = ("to", *RequestTask.RULED)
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
        # Reserved paths are the only free text among facts.
        has_words = row.content or '"paths"' in row.facts
        if has_words and '"taint"' in row.facts and (taint := log.to_entry(row).facts.taint):
            exposure.note(taint, row.event_id)
        return None if row.redacted else _decode(row.content or "{}")
    quoted = _written(state, log.require(state.db, row.quotes))
    if quoted and row.kind == TaskRequested.KIND:  # a hook's params are its task's body
        params = quoted["body"]["params"]
        return quoted | {"body": {k: v for k, v in params.items() if k not in _ROUTING_PARAMS}}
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
    return _content(state, log.require(state.db, event_id))


def _content(state: StoredState, row: EventRow) -> dict[str, Any]:
    written = _written(state, row)
    return {"title": REDACTED, "text": REDACTED} if written is None else written.get("body", {})


def task_title(state: StoredState, record: all_records.Task) -> str:
    title: str = content(state, record.event_id)["title"]
    return title


def participant(record: all_records.Participant, attendance: Attendance) -> views.Participant:
    return views.Participant(
        participant_id=record.name,
        kind=record.kind,
        roles=record.roles,
        capabilities=record.capabilities,
        project=record.project,
        client=record.client,
        branch=record.branch,
        presence=attendance.presence(record.name),
        last_seen_at=attendance.last_present_at(record.name),
        retired=record.retired,
        taint=record.taint,
        event_id=record.event_id,
        person=record.person,
        confined_to=record.confined_to,
    )


def question(state: StoredState, task_id: str, record: all_records.Question) -> views.Question:
    return views.Question(
        event_id=record.event_id,
        task_id=task_id,
        sender=record.asker,
        to=record.asked,
        blocking=record.blocking,
        text=content(state, record.event_id).get("text"),
    )


def task(state: StoredState, record: all_records.Task) -> views.Task:
    request = content(state, record.event_id)
    return views.Task(
        task_id=record.task_id,
        status=record.status,
        title=request["title"],
        text=request.get("text"),
        constraints=_listed(request.get("constraints")),
        deliverables=_listed(request.get("deliverables")),
        requester=record.requester,
        assignees=record.assignees,
        offered_to=record.offered,
        declined_by=record.declined,
        thread_id=record.thread_id,
        project=record.project,
        priority=record.priority,
        assignment=record.assignment,
        depends_on=record.depends_on,
        follow_up_of=record.follow_up_of,
        lease_seconds=record.lease_seconds,
        stale=any(holder.stale for holder in record.holders),
        percent=record.percent,
        questions=tuple(question(state, record.task_id, each) for each in record.questions),
        submissions=tuple(_submission(state, each) for each in record.submissions),
        waiting_on=() if record.is_final else _obstacles(record),
        cards=tuple(_card(state, each) for each in record.cards),
        artifacts=tuple(artifact(state, each) for each in record.artifacts),
        created_at=record.created_at,
        updated_at=record.updated_at,
        event_id=record.event_id,
    )


def _listed(value: str | list[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


def _submission(state: StoredState, record: all_records.Submission) -> views.Submission:
    written = content(state, record.event_id)
    return views.Submission(
        event_id=record.event_id,
        sender=record.by,
        approval_id=record.approval_id,
        status=record.status,
        text=written.get("text"),
        artifacts=_listed(written.get("artifacts")),
    )


def _card(state: StoredState, event_id: int) -> views.Card:
    shown = event(state, log.require(state.db, event_id))
    card = shown.body.get("card", {"type": "text", "text": REDACTED})
    return views.Card(event_id=event_id, sender=shown.sender, card=card)


def artifact(state: StoredState, event_id: int) -> views.Artifact:
    created = event(state, log.require(state.db, event_id))
    return views.Artifact(
        event_id=event_id,
        sender=created.sender,
        name=created.body.get("name", REDACTED),
        media_type=created.body.get("media_type"),
        sha256=created.body["sha256"],
        size_bytes=created.body["size_bytes"],
    )


def _obstacles(record: all_records.Task) -> tuple[views.Obstacle, ...]:
    return (
        *(views.Obstacle(kind="dependency", task_id=task_id) for task_id in record.unmet),
        *(
            views.Obstacle(kind="question", event_id=each.event_id, who=each.asked)
            for each in record.questions
            if each.blocking
        ),
        *(
            views.Obstacle(kind="approval", approval_id=each.approval_id, who=each.approvers)
            for each in record.approvals
            if each.blocking or each.subject != "request"
        ),
    )


def approval(state: StoredState, record: all_records.Approval) -> views.Approval:
    opening = log.require(state.db, record.event_id)
    title, shown = _title_and_terms(state, record, opening)
    if taint := log.to_entry(opening).facts.taint:
        shown = shown | {"taint": taint}
    decider = (
        state.require(all_records.Participant, record.decided_by) if record.decided_by else None
    )
    decision = content(state, record.close_event_id) if decider and record.close_event_id else {}
    return views.Approval(
        approval_id=record.approval_id,
        status=record.status,
        subject=record.subject,
        title=title,
        shown=shown,
        digest=record.digest,
        requester=record.asker,
        approvers=record.approvers,
        task_id=record.task_id,
        thread_id=record.thread_id,
        delegation_id=record.delegation_id,
        project=record.project,
        decided_by=record.decided_by,
        decided_by_kind=decider.kind if decider else None,
        text=decision.get("text"),
        reason=record.reason,
        created_at=record.created_at,
        expires_at=record.expires_at,
        closed_at=record.closed_at,
        event_id=record.event_id,
    )


def _title_and_terms(
    state: StoredState, record: all_records.Approval, opening: EventRow
) -> tuple[str, dict[str, Any]]:
    if record.subject == "hook":
        terms = _hook_terms(state, state.require(all_records.Hook, record.hook_id), opening)
        return f"{terms['kind']} hook {record.hook_id}", terms
    if record.delegation_id:
        asked = state.require(Delegation, record.delegation_id)
        terms = gateway_reads.terms(asked, event(state, opening).body)
        return gateway_reads.title(asked, record.subject), terms
    if record.subject == "provider":
        terms = _quarantine_terms(event(state, opening).body)
        return f"{terms['provider_id']} is quarantined: {terms['reason']}", terms
    terms = _content(state, opening)
    if record.subject in ("claim", "result"):
        return task_title(state, state.require(all_records.Task, record.task_id)), terms
    return terms.get("title") or (terms.get("text") or "").strip().partition("\n")[0][:200], terms


def _quarantine_terms(body: dict[str, Any]) -> dict[str, Any]:
    shown = ("provider_id", "cause", "reason", "verdict", "diff", "warnings")
    terms = {name: body[name] for name in shown if name in body}
    return terms | {"descriptor_hash": body["proposal"]["descriptor_hash"]}


def _hook_terms(state: StoredState, hook: all_records.Hook, opening: EventRow) -> dict[str, Any]:
    """The hook's params, with the schedule that this approval covers."""
    terms = event(state, opening).body
    proposal = terms if hook.event_id == opening.event_id else content(state, hook.event_id)
    covered = ("text", "schedule", "next_run_at", "tokens_per_run", "call")
    return {"kind": hook.kind, "params": proposal.get("params", REDACTED)} | {
        name: terms[name] for name in covered if name in terms
    }
