"""What the user sees of each window: unread items, brakes, and work left behind."""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from intentd.kernel import all_event_queries, all_record_queries
from intentd.kernel.all_records import Participant, Relation
from intentd.kernel.broker import Broker
from intentd.kernel.delivery import cursor_of
from intentd.kernel.rights import sees_participant
from intentd.kernel.state import StoredState
from intentd.kernel.world import EPOCH
from intentd.protocol import views
from intentd.protocol.requests import MAX_PAGE_ITEMS
from intentd.subjects.waking import rules_wakes, signals

_MOST_CLOSED_LISTED = 50
_MOST_CLOSED_CHECKED = 200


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
    for name in broker.left_work.names(state):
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
    patience = timedelta(seconds=broker.settings.wake.overdue_seconds)
    ignored = cursor.nudged > max(cursor.acked, broker.attendance.shown(name))
    left_work = broker.attendance.presence(name) == "offline" and (
        bool(ignored or found.entries or found.held_by)
        or _has_tasks(state, name, ("assignee", "requester", "asked"))
    )
    return views.Window(
        participant_id=name,
        project=window.project,
        unread=all_event_queries.count_items(state.db, name, cursor.acked, MAX_PAGE_ITEMS),
        held_by="paused" if rules_wakes.is_paused(state, name) else found.held_by,
        overdue=bool(ignored and cursor.nudged_at and now - cursor.nudged_at > patience),
        left_work=left_work,
    )


def _has_tasks(state: StoredState, name: str, relations: Iterable[Relation]) -> bool:
    return any(
        next(all_record_queries.active_tasks_of(state.db, name, relation), None)
        for relation in relations
    )
