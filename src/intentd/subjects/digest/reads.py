"""Putting a digest together. It reads the time that it covers, and never the whole log."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from intentd.kernel import inboxes, presenting
from intentd.kernel.broker import Broker
from intentd.kernel.delivery import cursor_of
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import digest as wire
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol import hook_facts as h
from intentd.protocol.requests import MAX_PAGE_ITEMS, ApprovalQuery, Paging, TaskQuery
from intentd.protocol.views import Spending
from intentd.store import log
from intentd.store.log import COLUMNS, EventRow
from intentd.store.select import Select
from intentd.subjects.approvals import reads as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import SUBJECTS
from intentd.subjects.changes.records import Change
from intentd.subjects.digest import rule_summary, rules
from intentd.subjects.overview.diagnosis import Doctor
from intentd.subjects.tasks import reads as tasks
from intentd.subjects.tasks.records import Question, Task
from intentd.subjects.tasks.visible_events import only_visible_events
from intentd.subjects.usage import reads as usage
from intentd.subjects.usage.records import Usage
from intentd.subjects.waking.rules import stops
from intentd.text.events import headline

FIRST_LOOK = timedelta(days=7)
MOST_SHOWN = 6
MOST_COUNTED = 200
_MOST_SPENDERS = 5

# An item is put into words only if it is shown.
Found = Callable[[], wire.Item]


class Start(NamedTuple):
    """A digest covers the events after this one, and says that it begins `since`."""

    event_id: int
    since: datetime


def start_of(state: StoredState, person: str, since: datetime | None, now: datetime) -> Start:
    event_id, since = (None, since) if since else rules.start_for(state, person, now)
    since = since or now - FIRST_LOOK
    return Start(log.last_before(state.db, since) if event_id is None else event_id, since)


def read(
    broker: Broker, reader: Participant, since: datetime | None, state: StoredState
) -> wire.Digest:
    return read_from(broker, reader, start_of(state, reader.name, since, broker.clock.now()), state)


def read_from(
    broker: Broker, reader: Participant, beginning: Start, state: StoredState
) -> wire.Digest:
    start, since = beginning
    sections = _Sections(broker, state, reader, start)
    spent = [each for each in usage.after(state, start) if usage.is_seen_by(state, reader, each)]
    uses, allowed, denied = rule_summary.decided(state, reader, start)
    acked = cursor_of(state, reader.name).acked
    return wire.Digest(
        since=since,
        through=log.head(state.db).event_id,
        needs_you=_section(sections.decisions(), sections.questions()),
        unread=inboxes.count_items(state.db, reader.name, acked, MAX_PAGE_ITEMS),
        done=_section(sections.completed()),
        trouble=_section(*sections.troubles()),
        allowed=allowed,
        denied=denied,
        rules=uses[:_MOST_SPENDERS],
        spent=sum((each.spent for each in spent), Spending()),
        by_agent=_largest(spent, lambda each: each.participant, lambda name: None),
        by_task=_largest(spent, lambda each: each.task_id, sections.title),
        suggestions=rule_summary.suggested(broker.world(state), state, reader, start),
    )


def _section(*sources: Iterable[Found | None]) -> wire.Section:
    """Each source is read only so far. It gives None for what it has passed over."""
    parts = [list(islice(source, MOST_COUNTED + 1)) for source in sources]
    found = list(filter(None, chain(*(part[:MOST_COUNTED] for part in parts))))
    return wire.Section(
        items=[each() for each in found[:MOST_SHOWN]],
        count=len(found),
        or_more=any(len(part) > MOST_COUNTED for part in parts),
    )


def _largest(
    spent: list[Usage], key: Callable[[Usage], str], title: Callable[[str], str | None]
) -> list[wire.Spent]:
    totals: defaultdict[str, Spending] = defaultdict(Spending)
    for each in spent:
        totals[key(each)] += each.spent
    named = sorted(filter(None, totals), key=lambda name: -totals[name].tokens)[:_MOST_SPENDERS]
    rows = [wire.Spent(id=name, spent=totals.pop(name), title=title(name)) for name in named]
    return rows + [wire.Spent(id=None, spent=sum(totals.values(), Spending()))] * bool(totals)


class _Sections:
    def __init__(self, broker: Broker, state: StoredState, reader: Participant, start: int) -> None:
        self._state, self._reader, self._start = state, reader, start
        self._now, self._doctor = broker.clock.now(), Doctor(broker, state, reader)

    def title(self, task_id: str) -> str | None:
        return tasks.title_for(self._state, self._reader, self._state.require(Task, task_id))

    def _events(self, kind: type[f.Facts]) -> Iterator[EventRow]:
        select = Select(f"SELECT {COLUMNS} FROM events e").equal("e.kind", kind.KIND)
        select = only_visible_events(select.where("e.event_id > ?", self._start), self._reader)
        return map(
            EventRow._make, select.page(self._state.db, "e.event_id", Paging(order="newest"))
        )

    # --- What needs the reader ---

    def decisions(self) -> Iterator[Found]:
        query = ApprovalQuery(status="pending", approver=self._reader.name)
        return (
            partial(self._decision, x) for x in approvals.visible(self._state, self._reader, query)
        )

    def _decision(self, approval: Approval, then: str = "") -> wire.Item:
        subject = SUBJECTS[approval.subject]
        title, _ = subject.terms(self._state, approval, approvals.StoredTexts(self._state))
        what = subject.described_as.format(asker=approval.asker)
        on = f" on {approval.task_id}" if approval.task_id else ""
        return wire.Item(id=approval.approval_id, title=title, state=what + on + then)

    def questions(self) -> Iterator[Found]:
        def item(task: Task, question: Question) -> wire.Item:
            text = tasks.present_question(self._state, task.task_id, question).text
            return wire.Item(id=task.task_id, title=text, state=f"{question.asker}'s question")

        return (partial(item, *x) for x in tasks.questions_for(self._state.db, self._reader.name))

    # --- What is done ---

    def completed(self) -> Iterator[Found | None]:
        for row in self._events(f.TaskCompleted):
            task = self._state.require(Task, row.task_id)
            yield None if task.reviews else partial(self._completed, task)

    def _completed(self, task: Task) -> wire.Item:
        how, change = "completed", self._state.get(Change, task.task_id)
        if change and change.landed:
            where = (
                f"on the branch {change.branch}" if change.branch else f"landed on {change.target}"
            )
            how = f"{where} as {change.landed[:10]}"
        by = f", by {', '.join(task.assignees)}" * bool(task.assignees)
        return wire.Item(id=task.task_id, title=self.title(task.task_id), state=how + by)

    # --- What has failed, or is stuck ---

    def troubles(self) -> list[Iterable[Found | None]]:
        failures = (h.HookFailed, g.ApprovedActionFailed)
        return [
            (partial(self._failed_task, row) for row in self._events(f.TaskFailed)),
            self._stuck_tasks(),
            self._stopped_windows(),
            *((partial(self._as_told, row) for row in self._events(kind)) for kind in failures),
            self._failed_runs(),
            map(self._expired, self._events(f.ApprovalExpired)),
        ]

    def _failed_task(self, row: EventRow) -> wire.Item:
        assert row.task_id
        cause = log.require(self._state.db, row.caused_by or row.event_id)
        said = presenting.content(self._state, cause.event_id).get("text")
        state = f"failed: {cause.sender} gave up"
        return wire.Item(id=row.task_id, title=self.title(row.task_id), state=state, said=said)

    def _stuck_tasks(self) -> Iterator[Found | None]:
        query = TaskQuery(status="active", order="newest")
        for task in tasks.visible(self._state.db, self._reader, query):
            is_stuck, why = (
                (False, "") if self._is_told_elsewhere(task) else self._doctor.task(task)
            )
            yield partial(self._stuck, task, why) if is_stuck else None

    def _stuck(self, task: Task, why: str) -> wire.Item:
        return wire.Item(id=task.task_id, title=self.title(task.task_id), state=why)

    def _is_told_elsewhere(self, task: Task) -> bool:
        """It waits for the reader, or for another task that can still be completed."""
        state, me = self._state, self._reader.name
        if task.unmet:
            return not any(state.require(Task, each).is_final for each in task.unmet)
        asked = [*state.find(Approval, status="pending", task_id=task.task_id)]
        asked += (
            x
            for name in task.assignees
            for x in state.find(Approval, status="pending", asker=name)
            if x.task_id is None
        )
        awaited = [*(each.approvers for each in asked), *(each.asked for each in task.questions)]
        return bool(task.reviews) or any(me in names for names in awaited)

    def _stopped_windows(self) -> Iterator[Found | None]:
        """Those that hold a task show under that task."""
        names: set[str] = set()
        for row in self._events(f.WindowStopped):
            facts = log.to_entry(row).facts
            assert isinstance(facts, f.WindowStopped)
            name = facts.participant_id
            is_news = name not in names and not facts.tasks
            names.add(name)
            why = (
                is_news
                and stops.current(self._state, name, self._now)
                and self._doctor.absence(name)
            )
            yield partial(wire.Item, id=name, state=why) if why else None

    def _failed_runs(self) -> Iterator[Found | None]:
        hooks: set[str | None] = set()
        for row in self._events(h.HookRearmed):
            facts = log.to_entry(row).facts
            assert isinstance(facts, h.HookRearmed) and row.hook_id
            is_news = facts.failed and row.hook_id not in hooks
            hooks.update([row.hook_id] * is_news)
            state = f"had a run fail: {facts.reason}"
            yield partial(wire.Item, id=row.hook_id, state=state) if is_news else None

    def _as_told(self, row: EventRow) -> wire.Item:
        identifier = str(
            row.delegation_id if row.kind == g.ApprovedActionFailed.KIND else row.hook_id
        )
        told = headline(presenting.event(self._state, row))
        return wire.Item(id=identifier, state=told.removeprefix(f"{identifier} "))

    def _expired(self, row: EventRow) -> Found | None:
        approval = self._state.require(Approval, row.approval_id)
        is_mine = self._reader.name in approval.approvers
        return partial(self._decision, approval, " expired with no decision") if is_mine else None
