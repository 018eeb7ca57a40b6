"""Schedule: the hooks to come, and what is left of each agent's budget."""

from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from intentd.console.drawings import timeline
from intentd.console.visit import Page, Visit
from intentd.kernel import presenting
from intentd.kernel.state import StoredState
from intentd.protocol.hooks import HookQuery, hook_summary
from intentd.protocol.masks import REDACTED
from intentd.protocol.names import fold
from intentd.protocol.requests import Paging
from intentd.subjects.hooks import reads as hook_reads
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules.schedules import cron_of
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


async def show(visit: Visit) -> Page:
    period = visit.fields["period"] if visit.fields.get("period") in _DAYS else "week"
    axis = timeline.Axis(visit.now, visit.now + timedelta(days=_DAYS[period]), visit.zone)
    found = await visit.broker.readers.scan(partial(_coming, visit, axis.end))
    left = await hook_reads.budgets(visit.broker, visit.reader, None)
    return Page("schedule", found | {"axis": axis, "period": period, "budgets": left})


def _traits(hook: Hook) -> dict[str, tuple[str | None, ...]]:
    """What each filter finds the hook under."""
    return {"agent": (hook.author, hook.target), "project": (hook.project,), "kind": (hook.kind,)}


def _coming(visit: Visit, end: datetime, state: StoredState) -> dict[str, Any]:
    """The soonest hooks, and then those that wait on a condition."""
    live = [
        hook
        for status in ("pending", "running")
        for hook in hook_reads.stored(state.db, HookQuery(status=status))
        if sees_hook(state, visit.reader, hook)
    ]
    choices: dict[str, set[str]] = {"agent": set(), "project": set(), "kind": set()}
    chosen = []
    for hook in live:
        traits = {name: set(filter(None, it)) for name, it in _traits(hook).items()}
        for name, values in traits.items():
            choices[name] |= values
        if all(fold(it) in map(fold, traits[name]) for name, it in visit.given(*traits).items()):
            chosen.append(hook)
    chosen.sort(key=lambda h: (h.next_run_at is None, h.next_run_at or end, h.event_id))
    skipped = visit.query(Paging, after=visit.fields.get("skip", 0)).after
    soonest = chosen[skipped : skipped + _MOST_HOOKS]
    found = []
    for hook in soonest:
        params, runs = presenting.content(state, hook.event_id).get("params"), _runs(hook, end)
        summary = hook_summary(hook.kind, params) if isinstance(params, dict) else REDACTED
        drawn = runs[:_MOST_RUNS_DRAWN]
        found.append(Coming(hook, summary or "", drawn, len(runs) > len(drawn)))
    return {
        "coming": found,
        "total": len(live),
        "skipped": skipped,
        "later": len(chosen) > skipped + _MOST_HOOKS,
        "choices": {name: sorted(values) for name, values in choices.items()},
    }


def _runs(hook: Hook, end: datetime) -> list[datetime]:
    first, timing = hook.next_run_at, hook.timing
    if first is None or first > end:
        return []
    if timing and (cron := cron_of(timing)):
        return [first, *islice(cron.runs(first, min(end, timing.until or end)), _MOST_RUNS_DRAWN)]
    return [first]
