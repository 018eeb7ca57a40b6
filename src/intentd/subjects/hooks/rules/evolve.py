"""How each event changes its hook, its timer and its author's budget."""

from collections import Counter
from datetime import date, datetime, timedelta

from msgspec.structs import replace

from intentd.kernel.delivery import is_acked
from intentd.kernel.rules import Rules
from intentd.kernel.world import MutableState, set_timer, union, use_id
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol import hook_facts as h
from intentd.store.entries import Entry
from intentd.subjects.gateway.records import Delegation
from intentd.subjects.hooks.records import (
    BudgetDay,
    Hook,
    LiveHooks,
    Run,
    UnbilledRun,
)
from intentd.subjects.hooks.rules import budget, table

rules = Rules()


HOOK_TIMER = "hook"
MAX_UNACKED_RUNS = 3
_MOST_UNBILLED_RUNS = 50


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


@rules.evolve(f.UsageReported)
def _on_usage(state: MutableState, entry: Entry, facts: f.UsageReported) -> None:
    if runs := budget.runs_of(state, entry.sender):
        _bill(state, runs, facts)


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
        payer=hook.author if facts.reserved_runs else None,
        tokens_per_run=facts.tokens_per_run,
        reserved_runs=facts.reserved_runs,
    )


def _changed(state: MutableState, hook: Hook, entry: Entry) -> Hook:
    facts = entry.facts
    if isinstance(facts, f.ApprovalAnswered) and facts.decision == "approved":
        return replace(hook, approved=True, armed_at=entry.at, last_event_id=entry.event_id)
    if isinstance(facts, f.TaskRequested):
        return _delivered(state, hook, entry)
    if not (steps := table.steps(facts)):
        return hook
    hook = replace(hook, status=steps[-1], last_event_id=entry.event_id, ack_by=None)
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
    if isinstance(facts, h.HookFired):
        table.KINDS[hook.kind].record_run(state, hook, entry)
        _charge(state, hook, entry, facts)
        return _delivered(state, replace(hook, runs=hook.runs + 1, ack_by=facts.ack_by), entry)
    return hook if hook.live else replace(hook, next_run_at=None, reserved_runs={})


def _rewound(state: MutableState, hook: Hook, entry: Entry, facts: h.HookRewound) -> Hook:
    if hook.payer:
        _charge_to_today(state, hook.payer, facts.today)
    return replace(
        hook,
        timing=facts.schedule,
        next_run_at=facts.next_run_at,
        armed_at=entry.at,
        due_times_used=0,
        recent_runs=(),
        reserved_runs=facts.reserved_runs,
    )


def _charge_to_today(state: MutableState, payer: str, today: date) -> None:
    """Only a clock that was ahead spends a later day's tokens."""
    for each in state.find(BudgetDay, agent=payer):
        if each.spent and (day := date.fromisoformat(each.day)) > today:
            budget.adjust(state, payer, day, spent=-each.spent)
            budget.adjust(state, payer, today, spent=each.spent)
    for latest in state.find(UnbilledRun):
        runs = budget.runs_of(state, latest.participant)
        moved = [replace(r, day=min(r.day, today)) if r.payer == payer else r for r in runs]
        if moved != runs:
            _keep_unbilled(state, moved)


def _keep_unbilled(state: MutableState, runs: list[UnbilledRun]) -> None:
    """The latest stays even when it is billed, since a report may name it again."""
    *earlier, latest = runs[-_MOST_UNBILLED_RUNS:]
    state.put(replace(latest, earlier=tuple(run for run in earlier if run.estimate)))


def _delivered(state: MutableState, hook: Hook, entry: Entry) -> Hook:
    if not any(state.roster()[name].kind == "agent" for name in entry.recipients):
        return hook
    recent = (*hook.recent_runs, Run(entry.event_id, entry.recipients))
    return replace(hook, recent_runs=recent[-MAX_UNACKED_RUNS:])


def _charge(state: MutableState, hook: Hook, entry: Entry, facts: h.HookFired) -> None:
    if hook.payer is None or facts.charged_day is None:
        return
    budget.adjust(state, hook.payer, facts.charged_day, spent=hook.tokens_per_run)
    if hook.target:
        run = UnbilledRun(
            participant=hook.target,
            event_id=entry.event_id,
            hook_id=hook.hook_id,
            payer=hook.payer,
            day=facts.charged_day,
            estimate=hook.tokens_per_run,
        )
        waiting = (each for each in budget.runs_of(state, hook.target) if not each.reported)
        _keep_unbilled(state, [*waiting, run])


def _bill(state: MutableState, runs: list[UnbilledRun], facts: f.UsageReported) -> None:
    """The turn is charged to whoever pays for the last of its runs."""
    after = runs
    if facts.for_day:
        billed = [run for run in runs if run.event_id in facts.for_runs] or runs[-1:]
        for run in billed:
            budget.adjust(state, run.payer, run.day, spent=-run.estimate)
        tokens = facts.input_tokens + facts.output_tokens
        budget.adjust(state, billed[-1].payer, facts.for_day, spent=tokens)
        after = [replace(run, estimate=0, reported=True) if run in billed else run for run in runs]
    after = [
        replace(run, reported=True) if is_acked(state, run.participant, run.event_id) else run
        for run in after
    ]
    if after != runs:
        _keep_unbilled(state, after)


def _hand_over(state: MutableState, entry: Entry, old: str, new: str) -> None:
    """What is reserved stays on the old author's budget, where it was admitted."""
    affected = (*state.find(Hook, author=old, live=True), *state.find(Hook, target=old, live=True))
    for before in {hook.hook_id: hook for hook in affected}.values():
        hook = replace(before, author=new if before.author == old else before.author)
        if before.target == old:
            # The run is forwarded as a later event, and it is that one's ack that counts.
            hook = replace(hook, target=new, recent_runs=(), last_event_id=entry.event_id)
        if order := hook.order:
            named = union([new if name == old else name for name in order.to.participants])
            hook = replace(hook, order=replace(order, to=replace(order.to, participants=named)))
        _save(state, before, hook)


def _save(state: MutableState, before: Hook | None, hook: Hook) -> None:
    """Store the hook with all that is derived from it: timer, count and reservations."""
    state.put(hook)
    set_timer(state, HOOK_TIMER, hook.hook_id, _due(hook))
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
