"""Agents: who is there, what each holds, and what it has cost."""

from collections.abc import Container, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from intentd.console import spending, text
from intentd.console.pages import workers
from intentd.console.visit import Page, Visit
from intentd.kernel import inboxes, presenting
from intentd.kernel.delivery import cursor_of
from intentd.kernel.records import Participant
from intentd.kernel.rights import keeps, sees_participant
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.names import fold
from intentd.protocol.requests import MAX_PAGE_ITEMS, Paging, TaskQuery
from intentd.subjects.overview import windows as overview_windows
from intentd.subjects.permissions import rules as permissions
from intentd.subjects.reservations import reads as reservation_reads
from intentd.subjects.reservations.records import Reservation
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Task
from intentd.subjects.waking import routes as waking_routes
from intentd.subjects.waking.rules import stops

_TASKS_SHOWN = 3
_CLOSED_ON_A_PAGE = 50
_COST_ROWS = 20
_PRESENCES = ("online", "idle", "offline")
_PERIOD_WORDS = {"today": "today", "yesterday": "yesterday", "week": "in the last 7 days"}


class Agent(NamedTuple):
    about: views.Participant
    window: views.Window | None
    tasks: list[tuple[Task, str]]
    more_tasks: bool
    unread: int
    reservations: list[Reservation]
    activity: spending.Activity
    is_kept: bool
    heirs: list[str]


async def show(visit: Visit) -> Page:
    return Page("agents", await visit.broker.readers.scan(partial(_read, visit)))


def heirs(visit: Visit, state: StoredState, project: str | None) -> list[str]:
    """The agents that are there to take work over, newest first."""
    return [
        each.name
        for each in reversed(state.unretired())
        if each.kind == "agent"
        and not (each.is_host or each.worker_of or visit.broker.attendance.is_closed(each))
        and (project is None or each.project in (None, project))
        and sees_participant(visit.reader, each)
    ]


def _earlier(visit: Visit, state: StoredState, listed: Container[str]) -> Iterator[Participant]:
    """Those who have left, or closed their windows too long ago to be `listed`, newest first."""
    after = visit.query(Paging, "after").after
    for each in reversed(state.find(Participant)):
        is_next = not after or each.event_id < after
        if is_next and each.name not in listed and sees_participant(visit.reader, each):
            yield each


def _dearest(spent: Mapping[str, views.Spending]) -> list[tuple[str, views.Spending]]:
    used = ((name, each) for name, each in spent.items() if each != views.Spending())
    return sorted(used, key=lambda pair: (-(pair[1].cost_usd or 0), -pair[1].tokens, pair[0]))


def _read(visit: Visit, state: StoredState) -> dict[str, Any]:
    broker, reader = visit.broker, visit.reader
    period = visit.fields["period"] if visit.fields.get("period") in spending.PERIODS else "today"
    report = spending.report(state, reader, period, visit.now, visit.zone)
    overview = overview_windows.overview(broker, state, reader)
    windows = {each.participant_id: each for each in overview.windows}
    listed = {each.name: each for each in overview.participants}
    listed |= {name: state.roster()[name] for name in windows}
    blocked = permissions.blocked_agents(state)
    reserved = reservation_reads.visible(state, reader)

    def agent(record: Participant) -> Agent:
        name = record.name
        query = TaskQuery(status="active", assignee=name, order="newest")
        held = list(islice(task_reads.visible(state.db, reader, query), _TASKS_SHOWN + 1))
        acked = cursor_of(state, name).acked
        return Agent(
            presenting.participant(record, broker.attendance),
            window := windows.get(name),
            [(t, task_reads.title(state, t)) for t in held[:_TASKS_SHOWN]],
            len(held) > _TASKS_SHOWN,
            inboxes.count_items(state.db, name, acked, MAX_PAGE_ITEMS),
            [each for each in reserved if each.holder == name],
            report.by_agent[name],
            keeps(reader, record),
            heirs(visit, state, record.project) if window and window.left_work else [],
        )

    project, is_earlier = fold(visit.fields.get("project", "")), "closed" in visit.fields
    found = (
        each
        for each in (
            _earlier(visit, state, listed)
            if is_earlier
            else sorted(listed.values(), key=lambda each: each.event_id)
        )
        if each.kind == "agent" and not each.is_host and project in ("", fold(each.project or ""))
    )
    agents = list(map(agent, islice(found, _CLOSED_ON_A_PAGE if is_earlier else None)))

    def title_of(task_id: str) -> str:
        return task_reads.title_for(state, reader, state.require(Task, task_id)) or ""

    tasks = _dearest(report.by_task)
    skipped = visit.query(Paging, after=visit.fields.get("tasks_from", 0)).after
    charted = [each.activity for each in agents]
    return {
        "agents": agents,
        "presences": {p: sum(each.about.presence == p for each in agents) for p in _PRESENCES},
        "switches": waking_routes._switches(state, reader),
        "blocked": blocked,
        "stops": {
            name: stop for name in windows if (stop := stops.current(state, name, visit.now))
        },
        "more": next(found, None) is not None,
        "projects": sorted({each.project for each in listed.values() if each.project}),
        "clients": workers.client_choices(visit),
        "known_projects": workers.project_choices(visit, state),
        "period": period,
        "period_words": _PERIOD_WORDS[period],
        "report": report,
        "spenders": _dearest({name: each.spent for name, each in report.by_agent.items()}),
        "tasks": tasks,
        "cost_rows": _COST_ROWS,
        "titles": {name: title_of(name) for name, _ in tasks[skipped:][:_COST_ROWS] if name},
        "starts": report.starts,
        "bars": [text.local(start, visit.now, visit.zone) for start in report.starts],
        "most_tokens": max((n for each in charted for n in each.tokens.values()), default=0),
        "most_wakes": max((n for each in charted for n in each.wakes.values()), default=0),
    }
