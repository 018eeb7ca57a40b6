"""What a hook does when its timer comes. Each due time is consumed by one event."""

from collections import Counter
from datetime import date, datetime, timedelta

from intentd.kernel.delivery import is_acked
from intentd.kernel.rules import Rules
from intentd.kernel.world import Liveness, State, World
from intentd.protocol import hook_facts as h
from intentd.store.entries import Entry
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules import conditions, schedules, table
from intentd.subjects.hooks.rules.evolve import HOOK_TIMER, MAX_UNACKED_RUNS
from intentd.subjects.waking.rules import pause_of

rules = Rules()


ON_TIME = timedelta(seconds=5)


@rules.timer(HOOK_TIMER)
def on_timer(world: World, hook_id: str, liveness: Liveness) -> list[Entry] | datetime:
    hook = world.state.require(Hook, hook_id)
    assert hook.timing
    if hook.status == "running":
        return _give_up_on_ack(world, hook, liveness)
    if hook.timing.when and not hook.triggered:
        return _await_condition(world, hook, hook.timing, liveness)
    if _is_ignored(world.state, hook, liveness):
        return [_ignored(hook)]
    return _fire(world, hook, hook.timing, liveness)


def _is_ignored(state: State, hook: Hook, liveness: Liveness) -> bool:
    if len(hook.recent_runs) < MAX_UNACKED_RUNS:
        return False
    if not table.KINDS[hook.kind].could_be_acked(state, hook, liveness):
        return False
    return not any(
        is_acked(state, reader, run.event_id) or _was_held(state, reader, run.event_id)
        for run in hook.recent_runs
        for reader in run.readers
    )


def _was_held(state: State, reader: str, event_id: int) -> bool:
    pause = pause_of(state, reader)
    return pause.on or event_id < pause.event_id


def _ignored(hook: Hook) -> Entry:
    return table.failure(hook, f"nobody acked its last {MAX_UNACKED_RUNS} runs", tell_owner=True)


def _give_up_on_ack(world: World, hook: Hook, liveness: Liveness) -> list[Entry] | datetime:
    assert hook.ack_by and hook.target
    # Nobody can ack while the broker is down or asleep, or while its wakes are paused.
    ack_time = timedelta(seconds=world.settings.hooks.ack_seconds)
    pause = pause_of(world.state, hook.target)
    since = world.now if pause.on else max(pause.at, liveness.awake_since())
    deadline = max(hook.ack_by, since + ack_time)
    deadline = min(deadline, hook.next_run_at or deadline)
    if world.now < deadline:
        return deadline
    if _is_ignored(world.state, hook, liveness):
        return [_ignored(hook)]
    if hook.next_run_at is None:
        return [table.failure(hook, f"{hook.target} never acked it", tell_owner=True)]
    return [
        table.failed_run(hook, f"{hook.target} did not ack the run", caused_by=hook.last_event_id)
    ]


def _await_condition(
    world: World, hook: Hook, timing: h.Timing, liveness: Liveness
) -> list[Entry] | datetime:
    when, until, cause = timing.when, timing.until, hook.last_event_id
    assert when and until and hook.armed_at
    look_at = until
    if when.idle and when.seconds:
        acted = liveness.last_acted_at(when.idle) or hook.armed_at
        idle_at = max(acted, hook.armed_at, liveness.awake_since()) + timedelta(
            seconds=when.seconds
        )
        if idle_at <= min(world.now, until):
            reason = f"{when.idle} has been idle for {when.seconds:g} s"
            return [conditions.trigger(hook, world.now, reason, cause)]
        look_at = min(idle_at, until)
    if world.now < look_at:
        return look_at
    reason = "its condition did not come true before `until`"
    return table.cancellation(world.state, hook, reason, caused_by=cause)


def _fire(world: World, hook: Hook, timing: h.Timing, liveness: Liveness) -> list[Entry]:
    """One run stands for every due time that has passed."""
    now, first_due = world.now, hook.next_run_at
    assert first_due and hook.armed_at
    count, due, next_run_at = 1, first_due, None
    if (cron := schedules.cron_of(timing)) and timing.until:
        later, last = cron.last(first_due, min(now, timing.until))
        count, due = count + later, last or first_due
        next_run_at = next(cron.runs(max(now, due), timing.until), None)
    approved_late = hook.armed_at > first_due
    missed = due < liveness.awake_since() or now - due > ON_TIME
    days = _reserved_days(hook, count, is_last=next_run_at is None)
    if timing.missed == "skip" and missed and not approved_late:
        skipped = h.HookSkipped(
            due_at=due, missed_runs=count, next_run_at=next_run_at, released_runs=days
        )
        entries = [table.about(hook, skipped, caused_by=hook.last_event_id)]
        if next_run_at is None:
            reason = "its last run was missed, and `missed` is skip"
            entries += table.cancellation(world.state, hook, reason)
        return entries
    charged_day = max(days, default=None)
    kind, ack_time = table.KINDS[hook.kind], timedelta(seconds=world.settings.hooks.ack_seconds)
    fired = h.HookFired(
        kind=hook.kind,
        author=hook.author,
        due_at=due,
        late=missed or approved_late or count > 1,
        missed_runs=count - 1,
        next_run_at=next_run_at,
        ack_by=now + ack_time if kind.awaits_ack else None,
        charged_day=charged_day,
        released_runs=days,
    )
    entry = table.about(
        hook,
        fired,
        recipients=(hook.target,) if hook.target else (),
        priority=hook.priority,
        quotes=hook.event_id,
        caused_by=hook.last_event_id,
    )
    return [entry, *kind.fire(world, hook, next_run_at)]


def _reserved_days(hook: Hook, runs: int, *, is_last: bool) -> dict[date, int]:
    """The reservations of its next `runs` runs, which are the earliest that it still has."""
    taken: Counter[date] = Counter()
    for day, reserved in sorted(hook.reserved_runs.items()):
        taken[day] = reserved if is_last else min(reserved, runs - taken.total())
        if not is_last and taken.total() >= runs:
            break
    return dict(taken)
