"""Finding approvals, and presenting them as views."""

from collections.abc import Iterator
from typing import Any

import msgspec

from intentd.kernel import presenting
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.intents import Question
from intentd.protocol.masks import REDACTED
from intentd.protocol.requests import ApprovalQuery
from intentd.store import log
from intentd.store.connection import Connection
from intentd.store.select import Select
from intentd.store.views import VIEWS
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import sees_approval
from intentd.subjects.approvals.subjects import SUBJECTS


def visible(state: StoredState, reader: Participant, query: ApprovalQuery) -> Iterator[Approval]:
    return (
        approval
        for approval in _stored(state.db, query)
        if (query.approver is None or query.approver in approval.approvers)
        and sees_approval(state, reader, approval)
    )


def _stored(db: Connection, query: ApprovalQuery) -> Iterator[Approval]:
    """All that match the query, whoever may see them."""
    select = (
        Select("SELECT record FROM approvals")
        .equal("status", query.status)
        .equal("subject", query.subject)
        .equal("project", query.project)
        .equal("task_id", query.task_id)
        .equal("asker", query.requester)
    )
    return map(VIEWS[Approval].from_row, select.page(db, "event_id", query))


def present(state: StoredState, record: Approval) -> views.Approval:
    opening, texts = log.require(state.db, record.event_id), StoredTexts(state)
    subject = SUBJECTS[record.subject]
    title, shown = subject.terms(state, record, texts)
    if taint := log.to_entry(opening).facts.taint:
        shown = shown | {"taint": taint}
    decider = state.require(Participant, record.decided_by) if record.decided_by else None
    closing = record.close_event_id if decider else None
    decision = texts.content(closing) | texts.body(closing) if closing else {}
    questions = msgspec.convert(shown.get("questions", ()), tuple[Question, ...])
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
        close_event_id=record.close_event_id,
        event_id=record.event_id,
        via=decision.get("via"),
        questions=questions,
        rules=tuple(decision.get("rules", ())),
        always=subject.always(state, record, texts) if record.status == "pending" else (),
        answers=_answers(questions, decision) if record.status == "approved" else (),
    )


def _answers(
    questions: tuple[Question, ...], decision: dict[str, Any]
) -> tuple[tuple[str, ...], ...]:
    if "answers" in decision:
        return tuple(map(tuple, decision["answers"]))
    return tuple((each.choice_meant(decision.get("text") or REDACTED),) for each in questions)


class StoredTexts:
    def __init__(self, state: StoredState) -> None:
        self._state = state

    def content(self, event_id: int) -> dict[str, Any]:
        return presenting.content(self._state, event_id)

    def body(self, event_id: int) -> dict[str, Any]:
        return presenting.event(self._state, log.require(self._state.db, event_id)).body
