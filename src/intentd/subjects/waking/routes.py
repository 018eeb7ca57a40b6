"""Pausing wakes, and saying that one is away."""

from intentd.kernel.all_records import Participant
from intentd.kernel.broker import Broker
from intentd.kernel.rights import require_keeper, require_user, sees_participant
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State
from intentd.protocol import views
from intentd.subjects.permissions import rules as permissions
from intentd.subjects.waking import rules_wakes


def present(state: State, reader: Participant) -> views.Switches:
    seen = (each.name for each in state.unretired() if sees_participant(reader, each))
    return views.Switches(
        all_paused=rules_wakes.is_paused(state, reader.person),
        paused=[name for name in seen if rules_wakes.is_paused(state, name)],
        away=permissions.is_away(state, reader.person),
    )


async def pause(
    broker: Broker, caller: Participant, name: str | None, *, paused: bool
) -> views.Switches:
    """For a person, "all" is their own agents."""
    whom, action = name or caller.person, "pause or resume wakes"
    require_user(caller, action)

    def job(transaction: Transaction) -> views.Switches:
        if whom:
            require_keeper(transaction.state, caller, whom, action)
        transaction.append(
            [rules_wakes.pause(transaction.state, whom, paused=paused, by=caller.name)]
        )
        return present(transaction.state, caller)

    return await broker.writer.write(job)


async def set_away(broker: Broker, caller: Participant, away: bool) -> views.Switches:
    require_user(caller, "say that the user is away")

    def job(transaction: Transaction) -> views.Switches:
        transaction.append(permissions.set_away(transaction.state, away, caller.person))
        return present(transaction.state, caller)

    return await broker.writer.write(job)
