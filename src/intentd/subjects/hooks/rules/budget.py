"""Each agent's daily tokens for hooks: reserved at admission, spent at firing."""

from collections.abc import Mapping
from datetime import date, datetime

from msgspec.structs import replace

from intentd.kernel.delivery import cursor_of, is_acked
from intentd.kernel.world import MutableState, State, World
from intentd.protocol.hook_facts import Timing
from intentd.protocol.problems import Refusal
from intentd.subjects.hooks.records import BudgetDay, Hook, UnbilledRun
from intentd.subjects.hooks.rules.schedules import cron_of


def today(world: World) -> date:
    return world.now.astimezone(world.settings.hooks.zone).date()


def day_of(state: State, agent: str, day: date) -> BudgetDay:
    key = (agent, day.isoformat())
    return state.get(BudgetDay, key) or BudgetDay(*key, 0, 0)


def runs_by_day(world: World, timing: Timing, first: datetime | None) -> dict[date, int]:
    zone, cron = world.settings.hooks.zone, cron_of(timing)
    if cron and timing.until:
        return cron.runs_by_day(world.now, timing.until, zone)
    return {(first or world.now).astimezone(zone).date(): 1}


def require_room(
    world: World, agent: str, runs: Mapping[date, int], tokens_per_run: int, moved: Hook | None
) -> None:
    """A hook that is being `moved` may use its own reservation again."""
    for day, count in runs.items():
        used = day_of(world.state, agent, day)
        left = world.settings.hooks.daily_tokens - used.reserved - used.spent
        if moved and moved.payer == agent:
            left += moved.reserved_runs.get(day, 0) * moved.tokens_per_run
        if count * tokens_per_run > left:
            raise Refusal(
                "over_budget",
                f"On {day} it needs {count * tokens_per_run} tokens ({count} x {tokens_per_run}), "
                f"and {max(0, left)} are left of {world.settings.hooks.daily_tokens}.",
                "Choose another day, fewer runs or a lower token_estimate, or cancel another hook.",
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
    """Oldest first."""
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
