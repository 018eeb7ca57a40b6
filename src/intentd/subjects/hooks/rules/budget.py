"""Each agent's daily tokens for hooks.

Admission reserves a run's estimate, firing spends it, and a usage report replaces it with the
real count.
"""

from collections.abc import Mapping
from datetime import date, datetime

from msgspec.structs import replace

from intentd.kernel.delivery import cursor_of, is_acked
from intentd.kernel.rules import Rules
from intentd.kernel.world import MutableState, State, World
from intentd.protocol import facts as f
from intentd.protocol import hook_facts as h
from intentd.protocol.names import WORKER_PREFIX
from intentd.protocol.problems import Refusal
from intentd.store.entries import Entry
from intentd.subjects.hooks.records import (
    BudgetDay,
    Hook,
    UnbilledRun,
)
from intentd.subjects.hooks.rules.schedules import cron_of

rules = Rules()

_MOST_UNBILLED_RUNS = 50


def today(world: World) -> date:
    return world.now.astimezone(world.settings.hooks.zone).date()


def day_of(state: State, agent: str, day: date) -> BudgetDay:
    key = (agent, day.isoformat())
    return state.get(BudgetDay, key) or BudgetDay(*key, 0, 0)


def runs_by_day(world: World, timing: h.Timing, first: datetime | None) -> dict[date, int]:
    zone, cron = world.settings.hooks.zone, cron_of(timing)
    if cron and timing.until:
        return cron.runs_by_day(world.now, timing.until, zone)
    return {(first or world.now).astimezone(zone).date(): timing.max_runs or 1}


def workers_account(person: str) -> str:
    """What a person's workers spend in a day is kept under this name, like an agent's budget."""
    return WORKER_PREFIX + person


def require_room(world: World, payer: str, runs: Mapping[date, int], hook: Hook) -> None:
    """A hook that is being moved may use its own reservation again."""
    settings = world.settings.workers if payer.startswith(WORKER_PREFIX) else world.settings.hooks
    estimate = "`tokens`" if payer.startswith(WORKER_PREFIX) else "token_estimate"
    for day, count in runs.items():
        used = day_of(world.state, payer, day)
        left = settings.daily_tokens - used.reserved - used.spent
        if hook.payer == payer:
            left += hook.reserved_runs.get(day, 0) * hook.tokens_per_run
        if (needed := count * hook.tokens_per_run) > left:
            raise Refusal(
                "over_budget",
                f"On {day} it needs {needed} tokens ({count} x {hook.tokens_per_run}), "
                f"and {max(0, left)} are left of {settings.daily_tokens}.",
                f"Choose another day, fewer runs or a lower {estimate}, or cancel another hook.",
            )


def adjust(
    state: MutableState, agent: str, day: date, *, reserved: int = 0, spent: int = 0
) -> None:
    before = day_of(state, agent, day)
    after = BudgetDay(agent, before.day, before.reserved + reserved, before.spent + spent)
    if after.reserved or after.spent:
        state.put(after)
    else:
        state.drop(BudgetDay, (agent, before.day))


def runs_of(state: State, name: str) -> list[UnbilledRun]:
    """The runs that were delivered to `name` and may yet be billed, oldest first."""
    latest = state.get(UnbilledRun, name)
    return [*latest.earlier, replace(latest, earlier=())] if latest else []


def runs_to_bill(state: State, name: str, named: Hook | None) -> list[UnbilledRun]:
    """The runs that a usage report is for: the one named, or all that were read in the turn.

    Runs that were only noticed in passing, in the middle of other work, keep their estimates.
    """
    runs = runs_of(state, name)
    if named:
        return [run for run in runs if run.hook_id == named.hook_id][-1:]
    cursor = cursor_of(state, name)
    read = [run for run in runs if not run.reported and is_acked(state, name, run.event_id)]
    in_passing = all(cursor.woken < run.event_id <= cursor.nudged for run in read)
    return [] if in_passing else read


@rules.evolve(f.UsageReported)
def _on_usage(state: MutableState, entry: Entry, facts: f.UsageReported) -> None:
    if runs := runs_of(state, entry.sender):
        _bill(state, runs, facts)


def charge_to_today(state: MutableState, payer: str, today: date) -> None:
    """Tokens that were spent on later days, while the clock was ahead, count for today."""
    for each in state.find(BudgetDay, agent=payer):
        if each.spent and (day := date.fromisoformat(each.day)) > today:
            adjust(state, payer, day, spent=-each.spent)
            adjust(state, payer, today, spent=each.spent)
    for latest in state.find(UnbilledRun):
        runs = runs_of(state, latest.participant)
        moved = [replace(r, day=min(r.day, today)) if r.payer == payer else r for r in runs]
        if moved != runs:
            _keep_unbilled(state, moved)


def _keep_unbilled(state: MutableState, runs: list[UnbilledRun]) -> None:
    """The latest run is kept even when it is billed, since a report may name it again."""
    *earlier, latest = runs[-_MOST_UNBILLED_RUNS:]
    state.put(replace(latest, earlier=tuple(run for run in earlier if run.estimate)))


def charge_run(state: MutableState, hook: Hook, entry: Entry, facts: h.HookFired) -> None:
    # Workers report what they really use, so their runs spend no estimate.
    if hook.payer is None or facts.charged_day is None or hook.starts_workers:
        return
    adjust(state, hook.payer, facts.charged_day, spent=hook.tokens_per_run)
    if hook.target:
        run = UnbilledRun(
            participant=hook.target,
            event_id=entry.event_id,
            hook_id=hook.hook_id,
            payer=hook.payer,
            day=facts.charged_day,
            estimate=hook.tokens_per_run,
        )
        waiting = (each for each in runs_of(state, hook.target) if not each.reported)
        _keep_unbilled(state, [*waiting, run])


def _bill(state: MutableState, runs: list[UnbilledRun], facts: f.UsageReported) -> None:
    """A turn may have read several runs. Whoever pays for the last of them pays for the turn."""
    after = runs
    if facts.for_day:
        billed = [run for run in runs if run.event_id in facts.for_runs] or runs[-1:]
        for run in billed:
            adjust(state, run.payer, run.day, spent=-run.estimate)
        tokens = facts.input_tokens + facts.output_tokens
        adjust(state, billed[-1].payer, facts.for_day, spent=tokens)
        after = [replace(run, estimate=0, reported=True) if run in billed else run for run in runs]
    after = [
        replace(run, reported=True) if is_acked(state, run.participant, run.event_id) else run
        for run in after
    ]
    if after != runs:
        _keep_unbilled(state, after)
