"""What the user sees of each window: unread items, brakes, and work left behind."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from intentd.kernel import inboxes
from intentd.kernel.broker import Broker
from intentd.kernel.delivery import cursor_of
from intentd.kernel.records import Participant
from intentd.kernel.rights import sees_participant
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.requests import MAX_PAGE_ITEMS
from intentd.store import log
from intentd.store.connection import Connection, Row
from intentd.store.entries import EPOCH, Entry
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Relation, Task
from intentd.subjects.waking import signals
from intentd.subjects.waking.rules import nudges as waking

_MOST_CLOSED_LISTED = 50
_MOST_CLOSED_CHECKED = 200
_MOST_ITEMS_WEIGHED = 200


class Overview(NamedTuple):
    """Of the closed windows it has the latest, and those with work left; `more` if not all."""

    participants: list[Participant]
    windows: list[views.Window]
    more: bool
    # The closed windows that turned out to have no work.
    finished: list[str]


def overview(broker: Broker, state: StoredState, reader: Participant) -> Overview:
    """A retired window is reported only while it has work to hand over."""
    is_closed, roster = broker.attendance.is_closed, state.roster()
    seen = [each for each in state.unretired() if sees_participant(reader, each)]
    closed = [each for each in seen if is_closed(each)]
    closed.sort(key=lambda each: broker.attendance.last_present_at(each.name) or EPOCH)
    unlisted = {each.name for each in closed[:-_MOST_CLOSED_LISTED]}
    reports = {
        each.name: _report(broker, state, each)
        for each in seen
        if each.client and each.name not in unlisted
    }
    with_work, finished, more = _check_closed(broker, state, reader, reports)
    reports |= with_work
    return Overview(
        [each for each in seen if each.name in reports or each.name not in unlisted],
        sorted(reports.values(), key=lambda each: roster[each.participant_id].event_id),
        more=more or bool(unlisted),
        finished=finished,
    )


def visible(broker: Broker, state: StoredState, reader: Participant) -> list[views.Window]:
    return overview(broker, state, reader).windows


def _check_closed(
    broker: Broker, state: StoredState, reader: Participant, known: dict[str, views.Window]
) -> tuple[dict[str, views.Window], list[str], bool]:
    """Those with work left, the names of those without, and whether some went unchecked."""
    with_work: dict[str, views.Window] = {}
    finished: list[str] = []
    checked = 0
    for name in broker.part(LeftWork).names(state):
        if len(with_work) == _MOST_CLOSED_LISTED or checked == _MOST_CLOSED_CHECKED:
            return with_work, finished, True
        checked += name not in known
        window = state.roster().get(name)
        if window is None or window.client is None:
            finished.append(name)
        elif broker.attendance.is_closed(window):
            report = known.get(name) or _report(broker, state, window)
            if report.left_work and sees_participant(reader, window):
                with_work[name] = report
            elif not (report.left_work or _has_tasks(state, name, ["candidate"])):
                finished.append(name)
    return with_work, finished, False


def _report(broker: Broker, state: StoredState, window: Participant) -> views.Window:
    name, now = window.name, broker.clock.now()
    cursor = cursor_of(state, name)
    found = signals.outlook(broker, state, name)
    allowed = timedelta(seconds=broker.settings.wake.overdue_seconds)
    seen = max(cursor.acked, broker.attendance.shown(name))
    is_offline = broker.attendance.presence(name) == "offline"
    is_due = bool(found.entries or found.held_by)
    is_owed = (cursor.nudged > seen or (is_offline and is_due)) and _is_owed(state, name, seen)
    ignored = is_owed and cursor.nudged > seen
    left_work = is_offline and (
        is_owed or _has_tasks(state, name, ("assignee", "requester", "asked"))
    )
    return views.Window(
        participant_id=name,
        project=window.project,
        unread=inboxes.count_items(state.db, name, cursor.acked, MAX_PAGE_ITEMS),
        held_by="paused" if waking.is_paused(state, name) else found.held_by,
        overdue=bool(ignored and cursor.nudged_at and now - cursor.nudged_at > allowed),
        left_work=left_work,
    )


def _is_owed(state: StoredState, name: str, after: int) -> bool:
    """Whether an unread item still asks something. The end of a task settles all before it."""
    rows = islice(inboxes.newest_waking_items(state.db, name, after), _MOST_ITEMS_WEIGHED)
    for item in map(log.to_entry, rows):
        task = state.require(Task, item.task_id) if item.task_id else None
        is_settled = task and item.event_id <= (task.end_event_id or 0)
        if not is_settled and waking.is_worth_a_turn(state, name, item):
            return True
    return False


def _has_tasks(state: StoredState, name: str, relations: Iterable[Relation]) -> bool:
    return any(
        next(task_reads.active_tasks_of(state.db, name, relation), None) for relation in relations
    )


class LeftWork:
    """A closed window that was found with no work has none until an event involves it."""

    def __init__(self) -> None:
        # Each name, with the last event that involved it.
        self._unchecked: dict[str, int] = {}
        self._had_tasks_at_start: set[str] | None = None

    def after_commit(self, entries: Sequence[Entry]) -> None:
        unchecked = self._unchecked
        for entry in entries:
            unchecked[entry.sender] = entry.event_id
            for name in entry.recipients:
                unchecked[name] = entry.event_id

    def names(self, state: StoredState) -> list[str]:
        """Those who may have work, the likeliest first."""
        if self._had_tasks_at_start is None:
            rows = _with_tasks_or_unread_items(state.db)
            for name, _ in rows:
                self._unchecked.setdefault(name, 0)
            self._had_tasks_at_start = {name for name, has_tasks in rows if has_tasks}
        unchecked = self._unchecked.copy()  # commits change it from another thread
        had_tasks = self._had_tasks_at_start
        return sorted(unchecked, key=lambda n: (n in had_tasks, unchecked[n]), reverse=True)

    def forget(self, names: Sequence[str], as_of_event_id: int) -> None:
        """They had no work as of that event. Call it on the event loop, as commits are."""
        for name in names:
            if self._unchecked.get(name, 0) <= as_of_event_id:
                self._unchecked.pop(name, None)


def _with_tasks_or_unread_items(db: Connection) -> list[Row]:
    """Each one's name, newest first, and whether it has tasks. This reads every participant."""
    has_tasks = (
        "EXISTS (SELECT 1 FROM stakes WHERE participant = p.name "
        "AND relation IN ('assignee', 'requester', 'asked', 'candidate') AND active = 1)"
    )
    has_items = (
        "EXISTS (SELECT 1 FROM inbox WHERE participant = p.name "
        "AND event_id > coalesce(c.acked, 0) AND wakes = 1)"
    )
    return db.rows(
        f"SELECT p.name, {has_tasks} FROM participants p "
        f"LEFT JOIN inbox_cursors c ON c.participant = p.name WHERE {has_tasks} OR {has_items} "
        "ORDER BY p.event_id DESC"
    )
