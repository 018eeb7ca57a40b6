"""One screen: who is here, what each holds, and what waits for the reader."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from itertools import chain
from typing import TypeVar

from msgspec.structs import replace

from intentd.kernel import exposure, inboxes, presenting
from intentd.kernel.broker import Broker
from intentd.kernel.delivery import cursor_of
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.requests import EXPIRES_SOON, MAX_PAGE_ITEMS, ApprovalQuery, TaskQuery
from intentd.store import log
from intentd.subjects.approvals import reads as approval_reads
from intentd.subjects.approvals.records import Approval
from intentd.subjects.gateway.rules import taint
from intentd.subjects.hooks import reads as hook_reads
from intentd.subjects.overview import participants, windows
from intentd.subjects.overview.windows import LeftWork
from intentd.subjects.permissions import rules as permissions
from intentd.subjects.reservations import reads as reservation_reads
from intentd.subjects.reservations.records import Reservation
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Relation, Task
from intentd.subjects.waking.rules import nudges as waking

S = TypeVar("S")
T = TypeVar("T")

_ITEMS_PER_LIST = 50
_WITHHELD = "[untrusted content: reading this {} taints you]"


async def read(broker: Broker, reader: Participant) -> views.Status:
    def look(state: StoredState) -> tuple[views.Status, list[str], int]:
        here = windows.overview(broker, state, reader)
        return _read(broker, reader, here, state), here.finished, log.head(state.db).event_id

    status, finished, as_of_event_id = await broker.readers.scan(look)
    broker.part(LeftWork).forget(finished, as_of_event_id)
    return status


def _read(
    broker: Broker, reader: Participant, here: windows.Overview, state: StoredState
) -> views.Status:
    truncated = ["participants"] if here.more else []

    def first(name: str, found: Iterable[S], present: Callable[[S], T]) -> list[T]:
        page = presenting.page(found, _ITEMS_PER_LIST, present)
        if page.more:
            truncated.append(name)
        return page.items

    def mine(relation: Relation) -> Iterable[Task]:
        return task_reads.active_tasks_of(state.db, reader.name, relation)

    show_task = partial(task_reads.present_in_full, broker, state)
    show_participant = participants.presenter(broker, state, reader)
    # The reader's own come first, so that a long list never hides them.
    held_by_others = (
        task
        for status in ("blocked", "submitted", "in_progress", "assigned")
        for task in task_reads.visible(state.db, reader, TaskQuery(status=status))
        if reader.name not in task.assignees
    )
    questions = (
        task_reads.present_question(state, task.task_id, question)
        for task, question in task_reads.questions_for(state.db, reader.name)
    )
    pending = _soonest_first(
        approval_reads.visible(state, reader, ApprovalQuery(status="pending")), broker.clock.now()
    )
    failed_runs = hook_reads.failed_runs(state, reader, broker.clock.now())
    acked = cursor_of(state, reader.name).acked
    return views.Status(
        me=show_participant(reader),
        unread=inboxes.count_items(state.db, reader.name, acked, MAX_PAGE_ITEMS),
        participants=list(map(show_participant, here.participants)),
        held=first(
            "held", chain(mine("assignee"), held_by_others), partial(_held, broker, state, reader)
        ),
        requested=first("requested", mine("requester"), show_task),
        offers=first("offers", (task for task in mine("candidate") if not task.unmet), show_task),
        questions=first("questions", questions, lambda question: question),
        approvals=first(
            "approvals",
            (each for each in pending if _concerns(reader, each)),
            partial(_pending, state, reader),
        ),
        hooks=first("hooks", hook_reads.of(state, reader.name), partial(hook_reads.present, state)),
        failed_runs=first("failed_runs", failed_runs, lambda run: run),
        windows=here.windows,
        reservations=[
            _reserved(state, reader, each) for each in reservation_reads.visible(state, reader)
        ],
        all_paused=waking.is_paused(state, reader.person),
        away=permissions.is_away(state, reader.person),
        truncated=truncated,
    )


def _soonest_first(pending: Iterable[Approval], now: datetime) -> list[Approval]:
    """What expires soon comes before the rest, which keeps its order."""
    soon = now + EXPIRES_SOON
    return sorted(pending, key=lambda each: min(each.expires_at or soon, soon))


def _held(broker: Broker, state: StoredState, reader: Participant, task: Task) -> views.Task:
    """A glance at who holds what must not spread a taint through the whole project."""
    if reader.kind == "human" or reader.name in (task.requester, *task.assignees):
        return task_reads.present_in_full(broker, state, task)
    with exposure.Watch() as untrusted:
        shown = task_reads.present_in_full(broker, state, task)
    if not untrusted:
        return shown
    return replace(
        shown,
        title=_WITHHELD.format("task"),
        text=None,
        constraints=(),
        deliverables=(),
        questions=(),
        submissions=(),
        cards=(),
        artifacts=(),
        worker=None,
        change=None,
    )


def _pending(state: StoredState, reader: Participant, approval: Approval) -> views.Approval:
    """Nor must a prompt or a call that is left over from a cleared context bring its taint back."""
    if reader.kind == "human" or reader.name in approval.approvers or approval.subject == "request":
        return approval_reads.present(state, approval)
    with exposure.Watch() as untrusted:
        shown = approval_reads.present(state, approval)
    if not untrusted:
        return shown
    title = shown.title if approval.delegation_id else _WITHHELD.format("approval")
    return replace(shown, title=title, shown={})  # a call's title is only its pinned name


def _reserved(state: StoredState, reader: Participant, record: Reservation) -> views.Reservation:
    with exposure.Watch() as untrusted:
        shown = reservation_reads.present(state, record)
    if untrusted and taint.can_be_tainted(reader):
        return replace(shown, paths=(_WITHHELD.format("reservation"),))
    return shown


def _concerns(reader: Participant, approval: Approval) -> bool:
    return reader.is_owner or reader.name in (approval.asker, *approval.approvers)
