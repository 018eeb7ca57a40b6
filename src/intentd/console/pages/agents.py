"""Agents: who is there, what each holds, and what it has cost."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from intentd.console import reads, text
from intentd.console.visit import Page, Visit
from intentd.kernel import inboxes, presenting
from intentd.kernel.delivery import cursor_of
from intentd.kernel.records import Participant
from intentd.kernel.rights import keeps
from intentd.kernel.state import StoredState
from intentd.protocol import facts as f
from intentd.protocol import views
from intentd.protocol.requests import MAX_PAGE_ITEMS, TaskQuery
from intentd.store.moments import to_us
from intentd.subjects.overview import windows as overview_windows
from intentd.subjects.permissions import rules as permissions
from intentd.subjects.reservations import reads as reservation_reads
from intentd.subjects.reservations.records import Reservation
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Task
from intentd.subjects.waking import routes as waking_routes
from intentd.subjects.waking.rules import stops

_TASKS_SHOWN = 3
_MOST_EVENTS_CHARTED = 10_000
_PRESENCES = ("online", "idle", "offline")
# The number of bars, and the hours in each.
_RANGES = {"day": (24, 1), "week": (28, 6)}

_usage = msgspec.json.Decoder(f.UsageReported).decode
_nudge = msgspec.json.Decoder(f.WindowNudged).decode


@dataclass
class Activity:
    """Counts for each bar of the chart. Cached tokens cost little, so they are counted apart."""

    tokens: defaultdict[int, int] = field(default_factory=partial(defaultdict, int))
    wakes: defaultdict[int, int] = field(default_factory=partial(defaultdict, int))
    cached: int = 0


class Agent(NamedTuple):
    about: views.Participant
    window: views.Window | None
    tasks: list[tuple[Task, str]]
    more_tasks: bool
    unread: int
    reservations: list[Reservation]
    activity: Activity
    is_kept: bool


async def show(visit: Visit) -> Page:
    return Page("agents", await visit.broker.readers.scan(partial(_read, visit)))


def _read(visit: Visit, state: StoredState) -> dict[str, Any]:
    broker, reader = visit.broker, visit.reader
    period = "week" if visit.fields.get("period") == "week" else "day"
    starts = _bar_starts(visit, *_RANGES[period])
    activity, cut = _activity(state, reader, starts, visit.now)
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
            windows.get(name),
            [(t, task_reads.title(state, t)) for t in held[:_TASKS_SHOWN]],
            len(held) > _TASKS_SHOWN,
            inboxes.count_items(state.db, name, acked, MAX_PAGE_ITEMS),
            [each for each in reserved if each.holder == name],
            activity[name],
            keeps(reader, record),
        )

    agents = [
        agent(each)
        for each in sorted(listed.values(), key=lambda each: each.event_id)
        if each.kind == "agent" and not each.is_host
    ]
    charted = [each.activity for each in agents]
    return {
        "agents": agents,
        "presences": {p: sum(each.about.presence == p for each in agents) for p in _PRESENCES},
        "switches": waking_routes._switches(state, reader),
        "blocked": blocked,
        "stops": {
            name: stop for name in windows if (stop := stops.current(state, name, visit.now))
        },
        "more_closed": overview.more,
        "period": period,
        "starts": starts,
        "bars": [text.local(start, visit.now, visit.zone) for start in starts],
        "most_tokens": max((n for each in charted for n in each.tokens.values()), default=0),
        "most_wakes": max((n for each in charted for n in each.wakes.values()), default=0),
        "cut": cut,
    }


def _bar_starts(visit: Visit, bars: int, hours: int) -> list[datetime]:
    local = visit.now.astimezone(visit.zone)
    last = local.replace(hour=local.hour // hours * hours, minute=0, second=0, microsecond=0)
    return [last.astimezone(UTC) - timedelta(hours=hours * back) for back in range(bars)][::-1]


def _activity(
    state: StoredState, reader: Participant, starts: list[datetime], now: datetime
) -> tuple[defaultdict[str, Activity], bool]:
    """Each agent's activity, and whether the oldest events were left out."""
    first_us, width_us = to_us(starts[0]), to_us(starts[1]) - to_us(starts[0])
    found: defaultdict[str, Activity] = defaultdict(Activity)
    cut = False
    for kind in (f.UsageReported.KIND, f.WindowNudged.KIND):
        rows = reads.newest_since(state.db, reader, kind, starts[0])
        for at_us, sender, facts in islice(rows, _MOST_EVENTS_CHARTED):
            if at_us > to_us(now):  # stamped by a clock that was ahead
                continue
            bar = min((at_us - first_us) // width_us, len(starts) - 1)
            if kind == f.UsageReported.KIND:
                used = _usage(facts)
                found[sender].tokens[bar] += used.input_tokens + used.output_tokens
                found[sender].cached += used.cached_tokens
            elif (nudge := _nudge(facts)).route != "tool_result":  # which costs no turn
                found[nudge.participant_id].wakes[bar] += 1
        cut = cut or next(rows, None) is not None
    return found, cut
