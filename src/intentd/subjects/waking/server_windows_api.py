"""The routes for windows: signals, wakes, brakes, reservations and usage."""

from intentd.kernel.all_records import Participant
from intentd.kernel.broker import Broker
from intentd.protocol import views
from intentd.protocol.windows import (
    Away,
    UsageQuery,
    WakeQuery,
    WakeTarget,
    WindowReply,
    WindowSignal,
)
from intentd.subjects.reservations import reads as reservation_reads
from intentd.subjects.usage import routes as usage_routes
from intentd.subjects.waking import routes as waking_routes
from intentd.subjects.waking import signals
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


@routes.on("POST", "/wakes/pause")
async def pause_wakes(broker: Broker, caller: Participant, body: WakeTarget) -> views.Switches:
    """Hold the wakes of one participant or of all. Items still arrive.

    For the owner, and for a person's own agents.
    """
    return await waking_routes.pause(broker, caller, body.participant_id, paused=True)


@routes.on("POST", "/wakes/resume")
async def resume_wakes(broker: Broker, caller: Participant, body: WakeTarget) -> views.Switches:
    """Lift a pause, and release what the other brakes hold. For whoever may pause."""
    return await waking_routes.pause(broker, caller, body.participant_id, paused=False)


@routes.on("PUT", "/away")
async def set_away(broker: Broker, caller: Participant, body: Away) -> views.Switches:
    """While you are away, your agents' prompts are relayed even if that hides their dialog."""
    return await waking_routes.set_away(broker, caller, body.away)


@routes.on("GET", "/reservations")
async def list_reservations(broker: Broker, caller: Participant) -> views.Page[views.Reservation]:
    """The paths that are reserved in your project."""
    return await reservation_reads.listing(broker, caller)


@routes.on("GET", "/usage")
async def list_usage(
    broker: Broker, caller: Participant, query: UsageQuery
) -> views.Page[views.Usage]:
    """Tokens used by each agent on each task, as far as clients report them."""
    return await usage_routes.listing(broker, caller, query)
