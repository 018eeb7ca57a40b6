"""Showing, releasing and purging what the firewall has held."""

from functools import partial

import msgspec

from intentd.kernel import exposure, presenting
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.submit import scrub, submit
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State
from intentd.protocol import gateway_views as views
from intentd.protocol.gateway import EvidenceQuery
from intentd.protocol.taint import Taint
from intentd.protocol.views import Page
from intentd.store import blobs
from intentd.subjects.gateway import reads
from intentd.subjects.gateway.inspection import Held
from intentd.subjects.gateway.records import Delegation, Evidence
from intentd.subjects.gateway.rules import evidence


def held(state: StoredState, evidence_id: str) -> Held | None:
    data = blobs.get(state.db, evidence_id)
    return None if data is None else msgspec.json.decode(data, type=Held)


def present(state: State, record: Evidence, content: Held | None = None) -> views.Evidence:
    asked = state.require(Delegation, record.delegation_id)
    if content:
        source = Taint(
            provider_id=record.provider_id, tool=asked.tool, delegation_id=asked.delegation_id
        )
        exposure.note(source, record.event_id)
    return views.Evidence(
        evidence_id=record.evidence_id,
        status=record.status,
        provider_id=record.provider_id,
        delegation_id=record.delegation_id,
        caller=asked.caller,
        tool=asked.tool,
        phase=record.phase,
        verdict=record.verdict,
        reason="; ".join(record.reasons),
        action=asked.action,
        releasable=evidence.is_releasable(state, record),
        content=content.original if content else None,
        created_at=record.created_at,
        event_id=record.event_id,
    )


async def get(broker: Broker, reader: Participant, evidence_id: str) -> views.Evidence:
    def look(state: StoredState) -> views.Evidence:
        return present(state, evidence.named(state, reader, evidence_id), held(state, evidence_id))

    return await broker.readers.scan(look)


async def listing(
    broker: Broker, reader: Participant, query: EvidenceQuery
) -> Page[views.Evidence]:
    evidence.require_approver(reader)

    def look(state: StoredState) -> Page[views.Evidence]:
        listed = reads.evidence(state.db, query)
        found = (each for each in listed if evidence.sees(state, reader, each))
        return presenting.page(found, query.limit, partial(present, state))

    return await broker.readers.scan(look)


def _an_approver(state: State, sender: Participant, action: str) -> None:
    evidence.require_approver(state.roster()[sender.name])


async def release(broker: Broker, caller: Participant, evidence_id: str) -> views.Evidence:
    def job(transaction: Transaction) -> views.Evidence:
        state = transaction.state
        approver = state.roster()[caller.name]
        record = evidence.named(state, approver, evidence_id)
        if record.status != "released":
            transaction.append(evidence.release(state, approver, record))
        return present(state, state.require(Evidence, evidence_id))

    return await submit(broker, caller, "release evidence", job, may=_an_approver)


async def purge(broker: Broker, caller: Participant, evidence_id: str) -> views.Evidence:
    """Safe to repeat, which finishes the job if scrubbing was cut short."""

    def job(transaction: Transaction) -> views.Evidence:
        state = transaction.state
        erase(transaction, caller.name, evidence.named(state, caller, evidence_id))
        return present(state, state.require(Evidence, evidence_id))

    purged = await submit(broker, caller, "purge evidence", job, may=_an_approver)
    await scrub(broker)
    return purged


def erase(transaction: Transaction, sender: str, held: Evidence) -> None:
    if entries := evidence.purge(transaction.state, sender, held):
        transaction.append(entries)
    blobs.erase(transaction.db, held.evidence_id)
