"""Finding and listing the gateway's records. The caller applies the reader's rights."""

from collections.abc import Iterator

from intentd.kernel.broker import Broker
from intentd.kernel.identity import Outsider
from intentd.kernel.records import Participant
from intentd.kernel.world import State
from intentd.protocol.gateway import (
    EvidenceQuery,
    ProviderQuery,
    RequestQuery,
    SessionQuery,
)
from intentd.protocol.names import HOST_PREFIX
from intentd.store.connection import Connection
from intentd.store.select import Select
from intentd.store.views import VIEWS
from intentd.subjects.gateway.records import CallerSession, Delegation, Evidence, Provider


def providers(db: Connection, query: ProviderQuery) -> Iterator[Provider]:
    select = Select("SELECT record FROM providers").equal("state", query.state)
    if query.state is None:
        select.where("state <> 'REMOVED'")
    return map(VIEWS[Provider].from_row, select.page(db, "event_id", query))


def sessions(db: Connection, query: SessionQuery, principal: str | None) -> Iterator[CallerSession]:
    select = Select("SELECT record FROM sessions").equal("provider_id", query.provider_id)
    select.equal("principal", principal)
    if query.state == "live":
        select.where("live = 1")
    else:
        select.equal("state", query.state)
    return map(VIEWS[CallerSession].from_row, select.page(db, "event_id", query))


def delegations(db: Connection, query: RequestQuery) -> Iterator[Delegation]:
    select = Select("SELECT record FROM delegations")
    for column in ("provider_id", "session_id", "caller", "verdict"):
        select.equal(column, getattr(query, column))
    return map(VIEWS[Delegation].from_row, select.page(db, "event_id", query))


def released_to(db: Connection, caller: str, most: int) -> Iterator[Delegation]:
    """The caller's requests whose evidence was released, newest first."""
    rows = db.rows(
        "SELECT d.record FROM evidence e JOIN delegations d ON d.delegation_id = e.delegation_id "
        "WHERE e.status = 'released' AND d.caller = ? ORDER BY e.event_id DESC LIMIT ?",
        (caller, most),
    )
    return map(VIEWS[Delegation].from_row, rows)


def evidence(db: Connection, query: EvidenceQuery) -> Iterator[Evidence]:
    select = Select("SELECT record FROM evidence").equal("status", query.status)
    select.equal("provider_id", query.provider_id)
    return map(VIEWS[Evidence].from_row, select.page(db, "event_id", query))


def by_request_id(state: State, caller: str, request_id: str) -> Delegation | None:
    """The first under that key; any later one was refused for reusing it."""
    return next(iter(state.find(Delegation, request_id=request_id, caller=caller)), None)


def by_brokers_id(state: State, identifier: str) -> Delegation | None:
    prefix, _, number = identifier.partition("-")
    if prefix == "ev" and (evidence := state.get(Evidence, identifier)):
        return state.require(Delegation, evidence.delegation_id)
    asked = state.get(Delegation, f"d-{number}") if prefix in ("d", "act") else None
    return asked if asked and (prefix == "d" or asked.action_id) else None


def by_any_key(state: State, reader: Participant, request_id: str) -> Delegation | None:
    """The reader's own key; for the owner, failing that, the key that anyone used last."""
    own = by_request_id(state, reader.name, request_id)
    if own or not reader.is_owner:
        return own
    used = state.find(Delegation, request_id=request_id)
    return by_request_id(state, used[-1].caller, request_id) if used else None


async def participant_behind(broker: Broker, caller: Participant | Outsider) -> Participant:
    """A host sends under the name of a participant that was registered with it."""
    if isinstance(caller, Participant):
        return caller
    name = HOST_PREFIX + caller.provider_id
    return await broker.readers.lookup(lambda state: state.require(Participant, name))
