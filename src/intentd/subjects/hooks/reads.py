"""Reading what each agent may still spend on hooks."""

from datetime import date

from intentd.kernel.all_records import BudgetDay, LiveHooks, Participant
from intentd.kernel.broker import Broker
from intentd.kernel.rights import sees_participant
from intentd.kernel.state import StoredState
from intentd.kernel.world import World
from intentd.protocol import views
from intentd.protocol.problems import not_found
from intentd.subjects.hooks.rules import budget


async def listing(broker: Broker, reader: Participant, name: str | None) -> views.Budgets:
    """An agent's own by default; for a human, that of every agent it sees."""
    name = name or (reader.name if reader.kind == "agent" else None)

    def look(state: StoredState) -> views.Budgets:
        world = World(state, broker.clock.now(), broker.settings)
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
