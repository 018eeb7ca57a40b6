"""Schedule: the hooks to come, and what is left of each agent's budget."""

import heapq
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from typing import NamedTuple

from intentd.console.drawings import timeline
from intentd.console.visit import Page, Visit
from intentd.kernel import presenting
from intentd.kernel.state import StoredState
from intentd.protocol.hooks import HookQuery, hook_summary
from intentd.protocol.masks import REDACTED
from intentd.subjects.hooks import reads as hook_reads
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules.schedules import cron_of, runs_left
from intentd.subjects.hooks.rules.table import sees_hook

_MOST_HOOKS = 50
_MOST_RUNS_DRAWN = 48
_DAYS = {"day": 1, "week": 7, "month": 30}


class Coming(NamedTuple):
    """One row of the page. `runs` are drawn on the timeline; `more_runs` says some did not fit."""

    hook: Hook
    summary: str
    runs: list[datetime]
    more_runs: bool
    runs_left: int | None


async def show(visit: Visit) -> Page:
    period = visit.fields["period"] if visit.fields.get("period") in _DAYS else "week"
    axis = timeline.Axis(visit.now, visit.now + timedelta(days=_DAYS[period]), visit.zone)
    coming, total = await visit.broker.readers.scan(partial(_coming, visit, axis.end))
    left = await hook_reads.budgets(visit.broker, visit.reader, None)
    values = {"coming": coming, "total": total, "axis": axis, "period": period, "budgets": left}
    return Page("schedule", values)


def _coming(visit: Visit, end: datetime, state: StoredState) -> tuple[list[Coming], int]:
    """The soonest hooks, then those that wait on a condition; and how many there are in all."""
    live = [
        hook
        for status in ("pending", "running")
        for hook in hook_reads.stored(state.db, HookQuery(status=status))
        if sees_hook(state, visit.reader, hook)
    ]
    soonest = heapq.nsmallest(
        _MOST_HOOKS, live, key=lambda h: (h.next_run_at is None, h.next_run_at or end, h.event_id)
    )
    found = []
    for hook in soonest:
        params, runs = presenting.content(state, hook.event_id).get("params"), _runs(hook, end)
        summary = hook_summary(hook.kind, params) if isinstance(params, dict) else REDACTED
        drawn = runs[:_MOST_RUNS_DRAWN]
        found.append(Coming(hook, summary or "", drawn, len(runs) > len(drawn), runs_left(hook)))
    return found, len(live)


def _runs(hook: Hook, end: datetime) -> list[datetime]:
    first, timing = hook.next_run_at, hook.timing
    if first is None or first > end:
        return []
    if timing and (cron := cron_of(timing)):
        return [first, *islice(cron.runs(first, min(end, timing.until or end)), _MOST_RUNS_DRAWN)]
    return [first]
