"""The routes for windows' signals and wakes, and for the user's switches."""

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.rights import sees_participant
from intentd.kernel.submit import a_user, keeper_of, submit
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State
from intentd.protocol import views
from intentd.protocol.requests import Wait
from intentd.protocol.windows import Away, WakeQuery, WakeTarget, WindowReply, WindowSignal
from intentd.subjects.permissions import rules as permissions
from intentd.subjects.waking import signals, watching
from intentd.subjects.waking.rules import nudges
from intentd.web.routes import Routes

routes = Routes()


@routes.on("POST", "/window/signals")
async def signal_window(broker: Broker, caller: Participant, body: WindowSignal) -> WindowReply:
    """Say what happened in your window. For adapters."""
    return await signals.signal(broker, caller, body)


@routes.on("POST", "/window/wake", passive=True)
async def await_wake(broker: Broker, caller: Participant, query: WakeQuery) -> WindowReply:
    """Wait until your window should be woken. For adapters.

    A `notice` is recorded as a nudge, so pass it on or signal `wake_failed`. While the request is
    open the window counts as there; if it breaks off, as closed. It renews no lease.
    """
    return await signals.await_wake(broker, caller, query)


@routes.on("POST", "/window/news", passive=True)
async def await_news(broker: Broker, caller: Participant, query: Wait) -> WindowReply:
    """Wait, during a turn, until `tool_finished` may bring a notice. For adapters.

    Until the reply, which is empty, an adapter need not send that signal. Sending this request
    counts as being at work, unless the turn has ended; holding it open does not.
    """
    await watching.await_news(broker, caller.name, query.wait)
    return WindowReply()


@routes.on("POST", "/wakes/pause")
async def pause_wakes(broker: Broker, caller: Participant, body: WakeTarget) -> views.Switches:
    """Hold the wakes of one participant or of all. Items still arrive.

    For the owner, and for a person's own agents.
    """
    return await _pause(broker, caller, body.participant_id, paused=True)


@routes.on("POST", "/wakes/resume")
async def resume_wakes(broker: Broker, caller: Participant, body: WakeTarget) -> views.Switches:
    """Lift a pause, and release what the other brakes hold. For whoever may pause."""
    return await _pause(broker, caller, body.participant_id, paused=False)


@routes.on("PUT", "/away")
async def set_away(broker: Broker, caller: Participant, body: Away) -> views.Switches:
    """While you are away, your agents' prompts are relayed even if that hides their dialog."""
    return await _set_away(broker, caller, body.away)


def _switches(state: State, reader: Participant) -> views.Switches:
    seen = (each.name for each in state.unretired() if sees_participant(reader, each))
    return views.Switches(
        all_paused=nudges.is_paused(state, reader.person),
        paused=[name for name in seen if nudges.is_paused(state, name)],
        away=permissions.is_away(state, reader.person),
    )


async def _pause(
    broker: Broker, caller: Participant, name: str | None, *, paused: bool
) -> views.Switches:
    """For a person, "all" is their own agents."""
    whom = name or caller.person

    def job(transaction: Transaction) -> views.Switches:
        transaction.append([nudges.pause(transaction.state, whom, paused=paused, by=caller.name)])
        return _switches(transaction.state, caller)

    may = keeper_of(whom) if whom else a_user
    return await submit(broker, caller, "pause or resume wakes", job, may=may)


async def _set_away(broker: Broker, caller: Participant, away: bool) -> views.Switches:

    def job(transaction: Transaction) -> views.Switches:
        transaction.append(permissions.set_away(transaction.state, away, caller.person))
        return _switches(transaction.state, caller)

    return await submit(broker, caller, "say that the user is away", job, may=a_user)
