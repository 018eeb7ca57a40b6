"""Reading hooks and budgets, and previewing a schedule."""

import heapq
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import partial
from itertools import groupby, islice
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from intentd.kernel import presenting
from intentd.kernel.broker import Broker
from intentd.kernel.delivery import is_acked
from intentd.kernel.records import Participant
from intentd.kernel.rights import sees_participant
from intentd.kernel.routing import known_project
from intentd.kernel.state import StoredState
from intentd.kernel.world import World
from intentd.protocol import hook_facts as h
from intentd.protocol import views
from intentd.protocol.hooks import FailedRun, HookQuery, PreviewRequest
from intentd.protocol.problems import not_found
from intentd.store import log
from intentd.store.connection import Connection
from intentd.store.entries import Entry
from intentd.store.log import COLUMNS, EventRow
from intentd.store.select import Select
from intentd.store.views import VIEWS
from intentd.subjects.hooks.records import BudgetDay, Hook, LiveHooks
from intentd.subjects.hooks.rules import budget, schedules, table
from intentd.subjects.hooks.rules.table import sees_hook

_EVENTS_IN_HISTORY = 500
_EVENTS_IN_LISTED_HISTORY = 10
_MOST_FAILURES_READ = 100
_FAILURE_IS_NEWS_FOR = timedelta(days=1)


def present(
    state: StoredState, hook: Hook, most_events: int = _EVENTS_IN_LISTED_HISTORY
) -> views.Hook:
    rows = islice(_newest_events(state.db, hook.hook_id), most_events)
    entries = [log.to_entry(row) for row in rows][::-1]
    history = [step for entry in entries for step in _steps(state, entry)]
    rejection = _rejection(state, hook.event_id) if hook.status == "rejected" else {}
    params = presenting.content(state, hook.event_id).get("params")
    return views.Hook(
        hook_id=hook.hook_id,
        status=hook.status,
        kind=hook.kind,
        author=hook.author,
        params=params if isinstance(params, dict) else {},
        schedule=msgspec.to_builtins(hook.timing) or {},
        timezone=hook.timing.timezone if hook.timing else None,
        next_run_at=hook.next_run_at,
        runs=hook.runs,
        tokens_per_run=hook.tokens_per_run,
        reason=history[-1].reason if history else None,
        code=rejection.get("code"),
        hint=rejection.get("hint"),
        approval_id=hook.approval_id,
        awaits_approval=hook.awaits_approval,
        task_id=hook.task_id,
        thread_id=hook.thread_id,
        project=hook.project,
        history=history,
        event_id=hook.event_id,
    )


def _rejection(state: StoredState, event_id: int) -> dict[str, str]:
    return presenting.rejection_in(log.require(state.db, event_id)) or {}


def _steps(state: StoredState, entry: Entry) -> Iterator[views.HookStep]:
    facts = entry.facts
    for status in table.steps(facts):
        left_behind = isinstance(facts, h.HookRescheduled) and status == "rescheduled"
        yield views.HookStep(
            status=status,
            at=entry.at,
            reason=_reason(state, entry),
            next_run_at=getattr(facts, "previous_run_at" if left_behind else "next_run_at", None),
            event_id=entry.event_id,
        )


def _reason(state: StoredState, entry: Entry) -> str | None:
    facts = entry.facts
    if facts.rejection:
        return "{code}: {detail}".format_map(_rejection(state, entry.event_id))
    if isinstance(facts, h.HookFired):
        others = f", for {facts.missed_runs + 1} due times" if facts.missed_runs else ""
        return f"late{others}" if facts.late else None
    if isinstance(facts, h.HookSkipped):
        return f"skipped {facts.missed_runs} missed due time(s)"
    said = None
    if isinstance(facts, h.HookRescheduled | h.HookWithdrawn):
        said = presenting.content(state, entry.event_id).get("text")
    return said or getattr(facts, "reason", None)


def of(state: StoredState, name: str) -> Iterator[Hook]:
    """The live hooks that `name` wrote, or that will remind it."""
    written = stored(state.db, HookQuery(status="active", author=name))
    aimed = stored(state.db, HookQuery(status="active", target=name))
    position = attrgetter("event_id")
    return (next(same) for _, same in groupby(heapq.merge(written, aimed, key=position), position))


def failed_runs(state: StoredState, reader: Participant, now: datetime) -> Iterator[FailedRun]:
    """Newest first. A hook that has ended is listed for a day, or until its notice is read."""
    sql = "SELECT record FROM hooks WHERE failed_event_id IS NOT NULL ORDER BY failed_event_id DESC"
    for hook in map(VIEWS[Hook].from_row, state.db.rows(f"{sql} LIMIT ?", (_MOST_FAILURES_READ,))):
        if not hook.failed_event_id or not (reader.is_owner or reader.name == hook.author):
            continue
        entry = log.to_entry(log.require(state.db, hook.failed_event_id))
        assert isinstance(entry.facts, h.HookFailed | h.HookRearmed)
        is_unread = reader.name in entry.recipients and not is_acked(
            state, reader.name, entry.event_id
        )
        if hook.live or is_unread or now - entry.at < _FAILURE_IS_NEWS_FOR:
            yield FailedRun(
                hook_id=hook.hook_id,
                reason=entry.facts.reason,
                failed_at=entry.at,
                next_run_at=hook.next_run_at,
            )


async def get(broker: Broker, reader: Participant, hook_id: str) -> views.Hook:
    def look(state: StoredState) -> views.Hook:
        hook = state.get(Hook, hook_id)
        if hook is None or not sees_hook(state, reader, hook):
            raise not_found("hook", hook_id)
        return present(state, hook, _EVENTS_IN_HISTORY)

    return await broker.readers.lookup(look)


async def listing(broker: Broker, reader: Participant, query: HookQuery) -> views.Page[views.Hook]:
    def look(state: StoredState) -> views.Page[views.Hook]:
        listed = stored(state.db, replace(query, project=known_project(state, query.project)))
        found = (hook for hook in listed if sees_hook(state, reader, hook))
        return presenting.page(found, query.limit, partial(present, state))

    return await broker.readers.scan(look)


def preview(broker: Broker, asked: PreviewRequest) -> views.Preview:
    start = asked.start or broker.clock.now()
    times, zone = schedules.preview(asked.schedule, start, asked.count, broker.settings.hooks)
    local_times = [moment.astimezone(zone) for moment in times]
    return views.Preview(times=times, local_times=local_times, timezone=zone.key)


async def budgets(broker: Broker, reader: Participant, name: str | None) -> views.Budgets:
    """An agent's own by default; for a human, that of every agent it sees."""
    name = name or (reader.name if reader.kind == "agent" else None)

    def look(state: StoredState) -> views.Budgets:
        world = broker.world(state)
        found = [state.roster().get(name)] if name else state.unretired()
        chosen = [each for each in found if each and sees_participant(reader, each)]
        if name and not chosen:
            raise not_found("participant", name)
        items = [_budget(world, each.name) for each in chosen if each.kind == "agent"]
        return views.Budgets(now=world.now, timezone=world.settings.hooks.zone.key, items=items)

    return await broker.readers.lookup(look)


def _budget(world: World, agent: str) -> views.Budget:
    daily = world.settings.hooks.daily_tokens
    today = budget.day_of(world.state, agent, budget.today(world))
    later = [each for each in world.state.find(BudgetDay, agent=agent) if each.day > today.day]
    live = world.state.get(LiveHooks, agent)
    days = [
        views.BudgetDay(
            day=date.fromisoformat(each.day),
            reserved=each.reserved,
            spent=each.spent,
            left=max(0, daily - each.reserved - each.spent),
        )
        for each in (today, *later)
    ]
    return views.Budget(
        participant_id=agent, daily_tokens=daily, live_hooks=live.count if live else 0, days=days
    )


def stored(db: Connection, query: HookQuery) -> Iterator[Hook]:
    """Every hook that matches. The caller must drop those that its reader may not see."""
    select = Select("SELECT record FROM hooks")
    if query.status == "active":
        select.where("live = 1")
    else:
        select.equal("status", query.status)
    for column in ("kind", "author", "target", "project", "task_id", "thread_id"):
        select.equal(column, getattr(query, column))
    return map(VIEWS[Hook].from_row, select.page(db, "event_id", query))


def _newest_events(db: Connection, hook_id: str) -> Iterator[EventRow]:
    sql = f"SELECT {COLUMNS} FROM events e WHERE hook_id = ? ORDER BY event_id DESC"
    return map(EventRow._make, db.stream(sql, (hook_id,)))
