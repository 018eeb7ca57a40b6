"""How a hook fires, and how events change it."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from msgspec.structs import replace

from intentd.kernel.delivery import is_acked
from intentd.kernel.rules import Rules
from intentd.kernel.world import Liveness, MutableState, State, World, set_timer, union, use_id
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol import hook_facts as h
from intentd.store.entries import Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import APPROVAL_ENDS
from intentd.subjects.gateway.records import Delegation, Provider
from intentd.subjects.gateway.rules.provider_table import PROVIDER_MOVES
from intentd.subjects.hooks.records import (
    Hook,
    LiveHooks,
    Run,
)
from intentd.subjects.hooks.rules import budget, schedules, table
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import (
    MOVING_EVENTS,
    TASK_ENDS,
)
from intentd.subjects.waking.rules.nudges import pause_of

rules = Rules()

_TIMER = "hook"
_MOST_UNACKED_RUNS = 3
_ON_TIME = timedelta(seconds=5)


# What a hook does when its timer is due. Exactly one event uses up each due time.


@rules.timer(_TIMER)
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
    if len(hook.recent_runs) < _MOST_UNACKED_RUNS:
        return False
    if not table.KINDS[hook.kind].could_be_acked(state, hook, liveness):
        return False
    return not any(
        is_acked(state, reader, run.event_id) or _was_held(state, reader, run.event_id)
        for run in hook.recent_runs
        for reader in run.readers
    )


def _was_held(state: State, reader: str, event_id: int) -> bool:
    """Whether a pause kept the reader from being woken for this run."""
    pause = pause_of(state, reader)
    return pause.on or event_id < pause.event_id


def _ignored(hook: Hook) -> Entry:
    return table.failure(hook, f"nobody acked its last {_MOST_UNACKED_RUNS} runs", tell_owner=True)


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
    if not hook.goes_on:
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
            return [_trigger(hook, world.now, reason, cause)]
        look_at = min(idle_at, until)
    if world.now < look_at:
        return look_at
    if timing.signal and hook.due_times_used:
        return table.cancellation(
            world.state, hook, "its `until` has passed", caused_by=cause, wakes=False
        )
    reason = "its condition did not come true before `until`"
    return table.cancellation(world.state, hook, reason, caused_by=cause)


def _fire(world: World, hook: Hook, timing: h.Timing, liveness: Liveness) -> list[Entry]:
    """If several due times have passed, the hook runs once for all of them."""
    now, first_due = world.now, hook.next_run_at
    assert first_due and hook.armed_at
    count, due, next_run_at = 1, first_due, None
    if cron := schedules.cron_of(timing):
        end = schedules.end_of(timing, now)
        later, last = cron.last(first_due, min(now, end))
        count, due = count + later, last or first_due
        next_run_at = next(cron.runs(max(now, due), end), None)
    after = replace(hook, next_run_at=next_run_at, due_times_used=hook.due_times_used + count)
    approved_late = hook.armed_at > first_due
    missed = due < liveness.awake_since() or now - due > _ON_TIME
    days = _reserved_days(hook, count, is_last=not after.goes_on)
    if timing.missed == "skip" and missed and not approved_late:
        skipped = h.HookSkipped(
            due_at=due, missed_runs=count, next_run_at=next_run_at, released_runs=days
        )
        entries = [table.about(hook, skipped, caused_by=hook.last_event_id)]
        if not after.goes_on:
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
        signal_texts=hook.signal_texts,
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
    return [entry, *kind.fire(world, after)]


def _reserved_days(hook: Hook, runs: int, *, is_last: bool) -> dict[date, int]:
    """The reservations of its next `runs` runs, which are the earliest that it still has."""
    taken: Counter[date] = Counter()
    for day, reserved in sorted(hook.reserved_runs.items()):
        taken[day] = reserved if is_last else min(reserved, runs - taken.total())
        if not is_last and taken.total() >= runs:
            break
    return dict(taken)


# How each event changes its hook, the hook's timer and its author's reservations.


@rules.evolve(h.HookScheduled)
def _on_scheduled(state: MutableState, entry: Entry, facts: h.HookScheduled) -> None:
    assert entry.hook_id
    use_id(state, entry.hook_id)
    _save(state, None, _created(entry.hook_id, entry, facts))


@rules.evolve_any(
    "hook_id", but=(h.HookScheduled, g.VerdictIssued, f.UsageReported, f.ParticipantAdopted)
)
def _on_any(state: MutableState, entry: Entry, _: f.Facts) -> None:
    before = state.require(Hook, entry.hook_id)
    if (hook := _changed(state, before, entry)) is not before:
        _save(state, before, hook)


@rules.evolve(g.VerdictIssued)
def _on_verdict(state: MutableState, entry: Entry, facts: g.VerdictIssued) -> None:
    if not facts.opens and (hook_id := state.require(Delegation, entry.delegation_id).hook_id):
        state.put(_delivered(state, state.require(Hook, hook_id), entry))


@rules.evolve(f.ParticipantAdopted)
def _on_adopted(state: MutableState, entry: Entry, facts: f.ParticipantAdopted) -> None:
    _hand_over(state, entry, facts.participant_id, facts.into)


def _created(hook_id: str, entry: Entry, facts: h.HookScheduled) -> Hook:
    hook = Hook(
        hook_id=hook_id,
        event_id=entry.event_id,
        last_event_id=entry.event_id,
        author=entry.sender,
        kind=facts.kind,
        status=table.steps(facts)[-1],
        target=facts.target,
        order=facts.task,
        priority=entry.priority,
        project=entry.project,
        task_id=entry.task_id,
        thread_id=entry.thread_id,
    )
    return hook if facts.rejection else _armed(hook, entry, facts)


def _armed(hook: Hook, entry: Entry, facts: h.HookScheduled | h.HookRescheduled) -> Hook:
    if hook.timing and facts.schedule and hook.timing.watches != facts.schedule.watches:
        hook = replace(hook, is_signalled=False, signal_texts=())
    return replace(
        hook,
        timing=facts.schedule,
        call=facts.call,
        next_run_at=facts.next_run_at,
        armed_at=entry.at,
        due_times_used=0,
        triggered=False,
        approval_id=entry.approval_id,
        approved=False,
        needs_approval=facts.opens is not None,
        taint=facts.taint or hook.taint,
        payer=(facts.payer or hook.author) if facts.reserved_runs else None,
        tokens_per_run=facts.tokens_per_run,
        reserved_runs=facts.reserved_runs,
    )


def _changed(state: MutableState, hook: Hook, entry: Entry) -> Hook:
    facts = entry.facts
    if isinstance(facts, f.ApprovalAnswered) and facts.decision == "approved":
        return replace(hook, approved=True, armed_at=entry.at, last_event_id=entry.event_id)
    if isinstance(facts, f.TaskRequested):
        return _delivered(state, hook, entry)
    if not (statuses := table.steps(facts)):
        return hook
    hook = replace(hook, status=statuses[-1], last_event_id=entry.event_id, ack_by=None)
    if not isinstance(facts, h.HookFired | h.HookSkipped):
        failed = isinstance(facts, h.HookFailed) or getattr(facts, "failed", False)
        hook = replace(hook, failed_event_id=entry.event_id if failed else None)
    if isinstance(facts, h.HookRescheduled):
        return _armed(hook, entry, facts)
    if isinstance(facts, h.HookRewound):
        return _rewound(state, hook, entry, facts)
    if isinstance(facts, h.HookTriggered):
        return replace(hook, triggered=True, next_run_at=facts.next_run_at)
    if isinstance(facts, h.HookFired | h.HookSkipped):
        left = dict(Counter(hook.reserved_runs) - Counter(facts.released_runs))
        used = hook.due_times_used + facts.missed_runs + isinstance(facts, h.HookFired)
        hook = replace(hook, next_run_at=facts.next_run_at, reserved_runs=left, due_times_used=used)
        if hook.timing and hook.timing.signal:
            hook = replace(
                hook, triggered=False, is_signalled=False, signal_texts=(), last_run_at=entry.at
            )
    if isinstance(facts, h.HookFired):
        table.KINDS[hook.kind].record_run(state, hook, entry)
        budget.charge_run(state, hook, entry, facts)
        return _delivered(state, replace(hook, runs=hook.runs + 1, ack_by=facts.ack_by), entry)
    return hook if hook.live else replace(hook, next_run_at=None, reserved_runs={})


def _rewound(state: MutableState, hook: Hook, entry: Entry, facts: h.HookRewound) -> Hook:
    if hook.payer:
        budget.charge_to_today(state, hook.payer, facts.today)
    return replace(
        hook,
        timing=facts.schedule,
        next_run_at=facts.next_run_at,
        armed_at=entry.at,
        due_times_used=0,
        recent_runs=(),
        reserved_runs=facts.reserved_runs,
    )


def _delivered(state: MutableState, hook: Hook, entry: Entry) -> Hook:
    if not any(state.roster()[name].kind == "agent" for name in entry.recipients):
        return hook
    recent = (*hook.recent_runs, Run(entry.event_id, entry.recipients))
    return replace(hook, recent_runs=recent[-_MOST_UNACKED_RUNS:])


def _hand_over(state: MutableState, entry: Entry, old: str, new: str) -> None:
    """`new` adopts `old`. Tokens that are already reserved stay on the budget of `old`."""
    affected = (*state.find(Hook, author=old, live=True), *state.find(Hook, target=old, live=True))
    for before in {hook.hook_id: hook for hook in affected}.values():
        hook = replace(before, author=new if before.author == old else before.author)
        if before.target == old:
            # The adoption forwards the run, so `new` must ack the adoption's event.
            hook = replace(hook, target=new, recent_runs=(), last_event_id=entry.event_id)
        if order := hook.order:
            named = union([new if name == old else name for name in order.to.participants])
            hook = replace(hook, order=replace(order, to=replace(order.to, participants=named)))
        _save(state, before, hook)


def _save(state: MutableState, before: Hook | None, hook: Hook) -> None:
    """Store the hook, with its timer, its author's count of hooks and its reservations."""
    state.put(hook)
    set_timer(state, _TIMER, hook.hook_id, _due(hook))
    for sign, each in ((-1, before), (1, hook)):
        if each and each.live:
            live = state.get(LiveHooks, each.author)
            state.put(LiveHooks(each.author, (live.count if live else 0) + sign))
    change = Counter(_reserved(hook))
    change.subtract(_reserved(before) if before else {})
    for (payer, day), tokens in change.items():
        if tokens:
            budget.adjust(state, payer, day, reserved=tokens)


def _reserved(hook: Hook) -> dict[tuple[str, date], int]:
    payer = hook.payer or hook.author
    return {(payer, day): runs * hook.tokens_per_run for day, runs in hook.reserved_runs.items()}


def _due(hook: Hook) -> datetime | None:
    if not hook.live or hook.timing is None or hook.armed_at is None:
        return None
    if hook.status == "running":
        # Unless the run awaits an ack, an event ends it and not the clock.
        return hook.ack_by and min(hook.ack_by, hook.next_run_at or hook.ack_by)
    when, until = hook.timing.when, hook.timing.until
    if when and until and not hook.triggered:
        return (
            min(until, hook.armed_at + timedelta(seconds=when.seconds)) if when.seconds else until
        )
    return None if hook.awaits_approval else hook.next_run_at


# What follows for hooks from other events.


def _trigger(hook: Hook, now: datetime, reason: str, caused_by: int | None = None) -> Entry:
    assert hook.timing
    due = max(now, hook.timing.not_before or now)
    return table.about(hook, h.HookTriggered(reason=reason, next_run_at=due), caused_by=caused_by)


@rules.react(*MOVING_EVENTS, f.ThreadEnded, h.HookScheduled, h.HookRescheduled, h.HookRewound)
def check_watchers(world: World, entry: Entry) -> list[Entry]:
    """A hook is also checked when it starts, since its condition may hold already."""
    state = world.state
    if isinstance(entry.facts, h.HookScheduled | h.HookRescheduled | h.HookRewound):
        watchers = [state.require(Hook, entry.hook_id)]
    else:
        subjects = filter(None, (entry.task_id, entry.thread_id, entry.approval_id))
        watchers = [hook for each in subjects for hook in state.find(Hook, watches=each)]
    entries = []
    for hook in watchers:
        when = hook.timing.when if hook.timing and hook.watches else None
        if when is None or (outcome := schedules.outcome_of(state, when)) is None:
            continue
        if hook.timing and hook.timing.until and world.now > hook.timing.until:
            continue  # `until` has passed, and the hook's timer will cancel it
        if outcome.met:
            entries.append(_trigger(hook, world.now, outcome.reason))
        else:
            entries += table.cancellation(state, hook, f"it can no longer fire: {outcome.reason}")
    return entries


@rules.react(*TASK_ENDS)
def cancel_with_task(world: World, entry: Entry) -> list[Entry]:
    task = world.state.require(Task, entry.task_id)
    return [
        cancelled
        for hook in world.state.find(Hook, task_id=task.task_id)
        if hook.live
        and not schedules.awaits_end_of(hook.timing, task)
        and not _just_met(world, hook)
        for cancelled in table.cancellation(
            world.state, hook, f"{task.task_id} is {task.status}", wakes=False
        )
    ]


def _just_met(world: World, hook: Hook) -> bool:
    """One event can both end a task and meet a condition: the approval of a result does."""
    return hook.triggered and hook.next_run_at is not None and hook.next_run_at >= world.now


@rules.react(*APPROVAL_ENDS)
def cancel_unapproved(world: World, entry: Entry) -> list[Entry]:
    if entry.hook_id is None:
        return []
    hook, approval = world.state.require(Hook, entry.hook_id), entry.approval_id
    if not hook.awaits_approval or hook.approval_id != approval:
        return []
    status = world.state.require(Approval, approval).status
    return table.cancellation(
        world.state, hook, f"its approval {approval} is {status}", wakes=False
    )


@rules.react(f.TokensRevoked, *PROVIDER_MOVES)
def cancel_of_revoked(world: World, entry: Entry) -> list[Entry]:
    """A hook acts with its author's rights, so it ends when the author loses them."""
    facts = entry.facts
    if isinstance(facts, f.TokensRevoked):
        name, reason = facts.participant_id, "its author's tokens were revoked"
    else:
        assert isinstance(facts, g.ProviderMoved | g.TierChanged | g.ProviderQuarantined)
        host = world.state.require(Provider, facts.provider_id)
        if host.kind != "host" or host.takes_calls:
            return []
        name, reason = host.participant, "its host is out of service"
    return [
        cancelled
        for hook in world.state.find(Hook, author=name, live=True)
        for cancelled in table.cancellation(world.state, hook, reason)
    ]


@rules.react(f.InboxAcked)
def finish_acked(world: World, entry: Entry) -> list[Entry]:
    assert isinstance(entry.facts, f.InboxAcked)
    entries = []
    for hook in world.state.find(Hook, awaits_ack_of=entry.sender):
        if hook.last_event_id <= entry.facts.cursor or hook.last_event_id in entry.facts.items:
            entries.append(table.end_of_run(hook, f"{entry.sender} acked it"))
            entries[-1].caused_by = hook.last_event_id
    return entries


# Giving a hook back the runs that it spent while the clock was ahead.

_DELIBERATE = (h.HookScheduled, h.HookRescheduled, h.HookWithdrawn, h.HookRewound)


def rewind(world: World, hook: Hook, since: Sequence[Entry]) -> list[Entry]:
    """`since` are the hook's events from the moment at which the clock went wrong."""
    moves = [entry for entry in since if table.steps(entry.facts)]
    if not moves or any(isinstance(entry.facts, _DELIBERATE) for entry in moves):
        return []
    if hook.timing is None or not _may_run(world, hook):
        return []
    if hook.timing.when:
        if not _stopped_waiting_early(world, hook, hook.timing, moves[-1]):
            return []
        return [_rewinding(world, hook, hook.timing, None)]
    spent = [entry.facts for entry in moves if isinstance(entry.facts, h.HookFired | h.HookSkipped)]
    # A jump of the clock makes a run late, so a run that was on time was a true one.
    if not spent or (isinstance(spent[0], h.HookFired) and not spent[0].late):
        return []
    timing, first = _still_to_come(world.now, hook, hook.timing, spent)
    if first is None or first == hook.next_run_at:
        return []
    return [_rewinding(world, hook, timing, first)]


def _may_run(world: World, hook: Hook) -> bool:
    """The reactions above cancel only live hooks, so one that had ended is checked here."""
    if hook.needs_approval and not hook.approved:
        return False
    task = world.state.require(Task, hook.task_id) if hook.task_id else None
    if task and task.is_final and not schedules.awaits_end_of(hook.timing, task):
        return False
    hosts = (each for each in world.state.find(Provider) if each.kind == "host")
    return all(host.takes_calls for host in hosts if host.participant == hook.author)


def _stopped_waiting_early(world: World, hook: Hook, timing: h.Timing, last: Entry) -> bool:
    gave_up = hook.status == "cancelled" and not (hook.triggered or hook.due_times_used)
    return gave_up and timing.until is not None and world.now < timing.until < last.at - _ON_TIME


def _still_to_come(
    now: datetime, hook: Hook, timing: h.Timing, spent: Sequence[h.HookFired | h.HookSkipped]
) -> tuple[h.Timing, datetime | None]:
    """A task that was opened, or a call that was made, still counts as one of its runs."""
    fired = sum(isinstance(each, h.HookFired) for each in spent)
    made = 0 if table.KINDS[hook.kind].is_repeatable else fired
    cron, until = schedules.cron_of(timing), schedules.end_of(timing, now)
    if cron is None:
        return timing, timing.at if timing.at and timing.at > now and not made else None
    if timing.until is None or (timing.ends_at and not timing.max_runs):
        return timing, next(cron.runs(now, until), None)
    given_back = fired + sum(each.missed_runs for each in spent)
    left = timing.max_runs - hook.due_times_used + given_back if timing.max_runs else None
    left = (left if left and timing.ends_at else cron.last(now, until)[0]) - made
    last = cron.last(now, until, left)[1] if left > 0 else None
    if last is None:
        return timing, None
    return replace(timing, until=last, max_runs=left), next(cron.runs(now, last))


def _rewinding(world: World, hook: Hook, timing: h.Timing, first: datetime | None) -> Entry:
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
