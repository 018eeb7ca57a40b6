"""Decisions: all that waits for the reader, oldest first, so that what is new moves nothing."""

from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from intentd.console import reads
from intentd.console.visit import Page, Visit
from intentd.kernel import presenting
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.requests import MAX_PAGE_ITEMS
from intentd.store import log
from intentd.subjects.approvals import reads as approval_reads
from intentd.subjects.approvals.records import Approval
from intentd.subjects.gateway import evidence as gateway_evidence
from intentd.subjects.gateway.records import Evidence
from intentd.subjects.gateway.rules import evidence
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Question, Task
from intentd.subjects.tasks.rules.machine import sees_task
from intentd.subjects.usage.records import LastTask

_MOST_DECISIONS = 50
_MOST_NOTICES = 20


class Decision(NamedTuple):
    """An approval or a question. `held` is the content of the evidence that it is about."""

    event_id: int
    task_title: str | None
    approval: views.Approval | None = None
    question: views.Question | None = None
    asked: views.Event | None = None
    held: Any = None
    at_work_on: str | None = None


async def show(visit: Visit) -> Page:
    return Page("decisions", await visit.broker.readers.scan(partial(_read, visit.reader)))


def _read(reader: Participant, state: StoredState) -> dict[str, Any]:
    found: list[tuple[Task | None, Approval | Question]] = [
        *((None, each) for each in islice(reads.pending_approvals(state, reader), MAX_PAGE_ITEMS)),
        *islice(task_reads.questions_for(state.db, reader.name), MAX_PAGE_ITEMS),
    ]
    found.sort(key=lambda each: each[1].event_id)
    decisions = presenting.page(found, _MOST_DECISIONS, lambda each: _present(state, reader, *each))
    reminders, news = (
        presenting.page(
            reads.unread(state, reader, kinds), _MOST_NOTICES, partial(presenting.event, state)
        )
        for kinds in (reads.REMINDERS, reads.NEWS)
    )
    return {
        "decisions": decisions.items,
        "further": len(found) - len(decisions.items),
        "notices": sorted(reminders.items + news.items, key=lambda event: event.event_id),
        "older_notices": reminders.more or news.more,
    }


def _present(
    state: StoredState, reader: Participant, task: Task | None, record: Approval | Question
) -> Decision:
    if isinstance(record, Question):
        assert task
        return Decision(
            record.event_id,
            _title(state, reader, task),
            question=task_reads.present_question(state, task.task_id, record),
            asked=presenting.event(state, log.require(state.db, record.event_id)),
        )
    approval = approval_reads.present(state, record)
    task = state.require(Task, record.task_id) if record.task_id else _current(state, record.asker)
    title = _title(state, reader, task) if task else None
    at_work_on = task.task_id if task and title else None
    held = _held(state, reader, approval)
    return Decision(record.event_id, title, approval, held=held, at_work_on=at_work_on)


def _current(state: StoredState, name: str) -> Task | None:
    """A tool call names no task, so it is shown with the one that its caller last worked on."""
    last = state.get(LastTask, name)
    task = state.require(Task, last.task_id) if last else None
    return task if task and not task.is_final and name in task.assignees else None


def _title(state: StoredState, reader: Participant, task: Task) -> str | None:
    return task_reads.title(state, task) if sees_task(reader, task) else None


def _held(state: StoredState, reader: Participant, approval: views.Approval) -> Any:
    evidence_id = approval.shown.get("evidence_id") if approval.delegation_id else None
    if evidence_id and evidence.sees(state, reader, state.require(Evidence, evidence_id)):
        content = gateway_evidence.held(state, evidence_id)
        return content and content.original
    return None
