"""What a decision's card shows, on the Decisions page and on its own."""

from collections.abc import Sequence
from typing import NamedTuple

from intentd.console import held
from intentd.console.held import Held
from intentd.kernel import presenting
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.rules import Rule
from intentd.store import log
from intentd.subjects.approvals import reads as approval_reads
from intentd.subjects.approvals.records import Approval
from intentd.subjects.standing_rules import rules as standing
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Question, Task
from intentd.subjects.usage.records import LastTask
from intentd.text.phrases import names


class Card(NamedTuple):
    """A question on a task, or `approvals`: one, or several identical prompts.

    `outcomes` says how each of those ended that no longer waits. `always` are the rules that the
    reader can make of the first that does.
    """

    event_ids: list[int]
    task_title: str | None
    approvals: Sequence[views.Approval] = ()
    outcomes: dict[str, str] = {}  # noqa: RUF012
    question: views.Question | None = None
    asked: views.Event | None = None
    held: Held | None = None
    at_work_on: str | None = None
    always: tuple[Rule, ...] = ()

    @property
    def pending(self) -> list[views.Approval]:
        return [each for each in self.approvals if each.status == "pending"]


def of_question(state: StoredState, reader: Participant, task: Task, record: Question) -> Card:
    return Card(
        [record.event_id],
        task_reads.title_for(state, reader, task),
        question=task_reads.present_question(state, task.task_id, record),
        asked=presenting.event(state, log.require(state.db, record.event_id)),
    )


def of_approvals(state: StoredState, reader: Participant, records: Sequence[Approval]) -> Card:
    approvals = [approval_reads.present(state, each) for each in records]
    first = approvals[0]
    task = state.require(Task, first.task_id) if first.task_id else _current(state, first.requester)
    title = task_reads.title_for(state, reader, task) if task else None
    evidence_id = first.shown.get("evidence_id") if first.delegation_id else None
    return Card(
        [each.event_id for each in records],
        title,
        approvals,
        {e.approval_id: outcome(state, reader, e) for e in records if e.status != "pending"},
        held=held.read(state, reader, evidence_id) if evidence_id else None,
        at_work_on=task.task_id if task and title else None,
        always=_always(state, reader, records, approvals),
    )


def _always(
    state: StoredState,
    reader: Participant,
    records: Sequence[Approval],
    approvals: Sequence[views.Approval],
) -> tuple[Rule, ...]:
    pending = (pair for pair in zip(records, approvals, strict=True) if pair[0].status == "pending")
    record, shown = next(pending, (None, None))
    if not (record and shown and shown.always and standing.makes_rules(reader)):
        return ()
    deed = standing.deed_of(state, record, approval_reads.StoredTexts(state))
    return shown.always if deed and deed.person == standing.person_of(reader) else ()


def outcome(state: StoredState, reader: Participant, record: Approval) -> str:
    """How an approval ended, and who ended it."""
    assert record.close_event_id
    closing = presenting.event(state, log.require(state.db, record.close_event_id))
    if record.status == "expired":
        return "Expired, with no decision"
    if record.status == "cancelled":
        return f"Cancelled: {closing.body.get('text') or record.reason}"
    words = {"approved": "Answered", "rejected": "Declined"} if record.subject == "question" else {}
    how = words.get(record.status, record.status.capitalize())
    by = f"{how} by {_named(reader, closing.sender)}"
    if rule_ids := closing.body.get("rules"):
        return f"{how} by the rule{'s' * (len(rule_ids) > 1)} {names(rule_ids)}"
    return f"{by}, by {via}" if (via := closing.body.get("via")) else by


def outcome_of_question(state: StoredState, reader: Participant, task: Task, event_id: int) -> str:
    sql = "SELECT sender FROM events WHERE caused_by = ? AND kind = 'answer_clarification'"
    if who := state.db.value(sql, (event_id,)):
        return f"Answered by {_named(reader, who)}"
    return f"No longer asked: {task.task_id} is {task.status.replace('_', ' ')}"


def _named(reader: Participant, name: str) -> str:
    return "you" if name == reader.name else name


def _current(state: StoredState, name: str) -> Task | None:
    """A tool call names no task, so it is shown with the one that its caller last worked on."""
    last = state.get(LastTask, name)
    task = state.require(Task, last.task_id) if last else None
    return task if task and not task.is_final and name in task.assignees else None
