"""Reading and closing sessions."""

from functools import partial

import msgspec

from intentd.kernel import presenting
from intentd.kernel.broker import Broker
from intentd.kernel.identity import Outsider
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.world import State
from intentd.protocol import gateway_views as views
from intentd.protocol.gateway import SessionQuery
from intentd.protocol.problems import not_found
from intentd.protocol.views import Page
from intentd.subjects.gateway import reads
from intentd.subjects.gateway.records import CallerSession, Delegation, Provider


def present(state: State, session: CallerSession) -> views.Session:
    provider, reason = state.require(Provider, session.provider_id), session.reason
    if session.state == "PAUSED_FOR_APPROVAL":
        waiting = (state.require(Delegation, each).approval_id for each in session.waiting)
        reason = f"it waits for {provider.approval_id if session.drifted else next(waiting)}"
    return views.Session(
        session_id=session.session_id,
        provider_id=session.provider_id,
        state=session.state,
        principal=views.Principal(session.principal_kind, session.principal),
        tier=session.tier,
        policy=msgspec.to_builtins(session.policy),
        descriptor_hash=session.descriptor_hash,
        project=session.project,
        reason=reason,
        created_at=session.created_at,
        expires_at=session.expires_at,
        event_id=session.event_id,
    )


def own_session(state: State, caller: Participant | Outsider, session_id: str) -> CallerSession:
    session = state.get(CallerSession, session_id)
    if isinstance(caller, Outsider):
        if session and session_id == caller.session_id:
            return session
    elif session and (caller.is_owner or caller.name == session.principal):
        return session
    raise not_found("session", session_id)


async def listing(broker: Broker, reader: Participant, query: SessionQuery) -> Page[views.Session]:
    def look(state: StoredState) -> Page[views.Session]:
        found = reads.sessions(state.db, query, None if reader.is_owner else reader.name)
        return presenting.page(found, query.limit, partial(present, state))

    return await broker.readers.scan(look)
