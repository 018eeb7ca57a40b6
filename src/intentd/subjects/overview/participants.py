"""Who is here."""

from collections.abc import Callable

from msgspec.structs import replace

from intentd.kernel import presenting
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.rights import sees_participant
from intentd.kernel.routing import is_within
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.problems import not_found
from intentd.protocol.requests import ParticipantQuery
from intentd.subjects.permissions import rules as permissions
from intentd.subjects.waking.rules import stops


async def get(broker: Broker, reader: Participant, name: str) -> views.Participant:
    def look(state: StoredState) -> views.Participant:
        found = state.get(Participant, name)
        if found is None or not sees_participant(reader, found):
            raise not_found("participant", name)
        return presenter(broker, state, reader)(found)

    return await broker.readers.lookup(look)


def presenter(
    broker: Broker, state: StoredState, reader: Participant
) -> Callable[[Participant], views.Participant]:
    blocked = permissions.blocked_agents(state)

    def present(each: Participant) -> views.Participant:
        stop = stops.current(state, each.name, broker.clock.now()) if each.client else None
        return replace(
            presenting.participant(each, broker.attendance),
            stopped=("limited" if stop.limited else "failed") if stop else None,
            resets_at=stop.resets_at if stop else None,
            blocked=each.name in blocked,
            confined_to=tuple(p for p in each.confined_to if is_within(reader, p)),
        )

    return present


async def listing(
    broker: Broker, reader: Participant, query: ParticipantQuery
) -> views.Page[views.Participant]:
    return await broker.readers.lookup(lambda state: _read_page(broker, state, reader, query))


def _read_page(
    broker: Broker, state: StoredState, reader: Participant, query: ParticipantQuery
) -> views.Page[views.Participant]:
    newest_first = query.order == "newest"
    listed = state.find(Participant) if query.status in ("retired", "all") else state.unretired()
    everyone = reversed(listed) if newest_first else listed
    found = (
        each
        for each in everyone
        if sees_participant(reader, each)
        and (not query.after or (each.event_id > query.after) != newest_first)
        and each.event_id != query.after
        and _wanted(broker, each, query)
    )
    return presenting.page(found, query.limit, presenter(broker, state, reader))


def _wanted(broker: Broker, each: Participant, query: ParticipantQuery) -> bool:
    if each.retired:
        in_status = query.status in ("retired", "all")
    else:
        in_status = query.status in (None, "all", broker.attendance.presence(each.name))
    return (
        in_status
        and query.kind in (None, each.kind)
        and (query.project is None or (each.project or "").casefold() == query.project.casefold())
        and (query.role is None or query.role in each.roles)
        and (query.capability is None or query.capability in each.capabilities)
    )
