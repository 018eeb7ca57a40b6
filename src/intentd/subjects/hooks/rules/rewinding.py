"""Giving a hook back the runs that it spent while the clock was ahead."""

from collections.abc import Sequence
from datetime import date, datetime

from msgspec.structs import replace

from intentd.kernel.world import World
from intentd.protocol import hook_facts as h
from intentd.store.entries import Entry
from intentd.subjects.gateway.records import Provider
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules import budget, conditions, firing, schedules, table
from intentd.subjects.tasks.records import Task

_DELIBERATE = (h.HookScheduled, h.HookRescheduled, h.HookWithdrawn, h.HookRewound)


def rewind(world: World, hook: Hook, since: Sequence[Entry]) -> list[Entry]:
    """`since` are the hook's events from the moment at which the clock went wrong."""
    steps = [entry for entry in since if table.steps(entry.facts)]
    if not steps or any(isinstance(entry.facts, _DELIBERATE) for entry in steps):
        return []
    if hook.timing is None or not _may_run(world, hook):
        return []
    if hook.timing.when:
        if not _stopped_waiting_early(world, hook, hook.timing, steps[-1]):
            return []
        return [_rewound(world, hook, hook.timing, None)]
    spent = [entry.facts for entry in steps if isinstance(entry.facts, h.HookFired | h.HookSkipped)]
    # A run that was on time was not brought about by a leap of the clock.
    if not spent or (isinstance(spent[0], h.HookFired) and not spent[0].late):
        return []
    timing, first = _still_to_come(world.now, hook, hook.timing, spent)
    if first is None or first == hook.next_run_at:
        return []
    return [_rewound(world, hook, timing, first)]


def _may_run(world: World, hook: Hook) -> bool:
    """What cancels a live hook has passed over one that had ended."""
    if hook.needs_approval and not hook.approved:
        return False
    task = world.state.require(Task, hook.task_id) if hook.task_id else None
    if task and task.is_final and not conditions.awaits_end_of(hook.timing, task):
        return False
    hosts = (each for each in world.state.find(Provider) if each.kind == "host")
    return all(host.takes_calls for host in hosts if host.participant == hook.author)


def _stopped_waiting_early(world: World, hook: Hook, timing: h.Timing, last: Entry) -> bool:
    assert timing.until
    gave_up = hook.status == "cancelled" and not hook.triggered
    return gave_up and world.now < timing.until < last.at - firing.ON_TIME


def _still_to_come(
    now: datetime, hook: Hook, timing: h.Timing, spent: Sequence[h.HookFired | h.HookSkipped]
) -> tuple[h.Timing, datetime | None]:
    """A task that was opened, or a call that was made, still counts as one of its runs."""
    fired = sum(isinstance(each, h.HookFired) for each in spent)
    made = 0 if table.KINDS[hook.kind].is_repeatable else fired
    cron, until = schedules.cron_of(timing), timing.until
    if cron is None or until is None:
        return timing, timing.at if timing.at and timing.at > now and not made else None
    if timing.ends_at and not timing.max_runs:
        return timing, next(cron.runs(now, until), None)
    given_back = fired + sum(each.missed_runs for each in spent)
    left = timing.max_runs - hook.due_times_used + given_back if timing.max_runs else None
    left = (left if left and timing.ends_at else cron.last(now, until)[0]) - made
    last = cron.last(now, until, left)[1] if left > 0 else None
    if last is None:
        return timing, None
    return replace(timing, until=last, max_runs=left), next(cron.runs(now, last))


def _rewound(world: World, hook: Hook, timing: h.Timing, first: datetime | None) -> Entry:
    reserved: dict[date, int] = budget.runs_by_day(world, timing, first) if hook.payer else {}
    facts = h.HookRewound(
        reason="the clock was ahead, and has been put right",
        schedule=timing,
        next_run_at=first,
        today=budget.today(world),
        reserved_runs=reserved,
    )
    return table.about(
        hook, facts, recipients=(hook.author,), wakes=False, caused_by=hook.last_event_id
    )
