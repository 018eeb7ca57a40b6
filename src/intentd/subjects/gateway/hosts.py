"""What a host does: open a session, and send requests whole or in chunks."""

import re
from typing import Any

from msgspec.structs import asdict, replace

from intentd.kernel.identity import Outsider
from intentd.kernel.records import Participant
from intentd.kernel.submit import anyone, submit
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State
from intentd.protocol import gateway_views as views
from intentd.protocol.decoding import parse_json, validate
from intentd.protocol.gateway import Chunk, HostRequest
from intentd.protocol.gateway_facts import SessionOpened
from intentd.protocol.names import HOST_PREFIX
from intentd.protocol.payloads import PAYLOADS
from intentd.protocol.problems import Refusal
from intentd.store import tokens
from intentd.store.connection import Connection
from intentd.subjects.gateway import (
    admission,
    asking,
    descriptors,
    drift,
    host_requests,
    reads,
    requests,
)
from intentd.subjects.gateway import sessions as gateway_sessions
from intentd.subjects.gateway.asking import Ask
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.records import CallerSession, Provider
from intentd.subjects.gateway.rules import firewall, provider_table, sessions
from intentd.subjects.gateway.rules.firewall import Ruling, ruling
from intentd.subjects.gateway.streams import StreamBroken, Streams

_HASH = re.compile(r"v\d:[0-9a-f]{64}")


async def open_session(
    gateway: Gateway, provider_id: str, descriptor: dict[str, Any] | None
) -> views.SessionWithToken:
    broker = gateway.broker
    sender = await reads.participant_behind(broker, Outsider(provider_id))
    broker.rate_limit.charge(sender.name)  # before the checks, which cost too
    declared = None
    if descriptor is not None:
        declared = await drift.read_declaration(gateway, descriptor)
        await _declare(gateway, sender, provider_id, declared)
    token = tokens.mint()

    def job(transaction: Transaction) -> views.Session:
        state = transaction.state
        host = state.require(Provider, provider_id)
        _require_in_service(host, declared.hash if declared else host.descriptor_hash)
        entries = sessions.start(transaction.world, host, state.roster()[host.participant])
        transaction.append(entries)
        opened = entries[0].facts
        assert isinstance(opened, SessionOpened)
        transaction.flush()
        _forget_ended_sessions(transaction.db)
        tokens.add(transaction.db, token, tokens.SESSION_HOLDER + opened.session_id)
        return gateway_sessions.present(state, state.require(CallerSession, opened.session_id))

    opened = await submit(broker, sender, "open a session", job, may=anyone, cost=0)
    return views.SessionWithToken(**asdict(opened), token=token)


def _forget_ended_sessions(db: Connection) -> None:
    """Their tokens open nothing already; this keeps the table small."""
    db.run(
        "DELETE FROM tokens WHERE holder LIKE ? AND holder NOT IN "
        f"(SELECT '{tokens.SESSION_HOLDER}' || session_id FROM sessions WHERE live = 1)",
        (f"{tokens.SESSION_HOLDER}%",),
    )


async def _declare(
    gateway: Gateway, sender: Participant, provider_id: str, declared: drift.Found
) -> None:
    def job(transaction: Transaction) -> Provider:
        host = transaction.state.require(Provider, provider_id)
        is_heard = host.tier != "BLOCKED" and host.state not in ("DISABLED", "REMOVED")
        return drift.record_found(transaction, provider_id, declared) if is_heard else host

    host = await submit(gateway.broker, sender, "declare a descriptor", job, may=anyone, cost=0)
    if host.descriptor_hash not in (None, declared.hash) and host.tier != "BLOCKED":
        await drift.quarantine(gateway, host, declared.raw, declared.hash)


def _require_in_service(host: Provider, descriptor_hash: str | None) -> None:
    hint = "Wait for the owner, then open a session again."
    if host.has_drifted or (host.takes_calls and descriptor_hash != host.descriptor_hash):
        detail = f"{host.provider_id} is quarantined: its descriptor is not the pinned one."
        raise Refusal("descriptor_changed", detail, hint, verdict="PROVIDER_DRIFTED")
    if not host.takes_calls:
        why = host.reason or "the owner has not let it in"
        detail = f"{host.provider_id} is {host.standing}: {why}."
        raise Refusal("provider_unavailable", detail, hint, verdict="POLICY_BLOCKED")


def _ask(host: Outsider, session_id: str | None, request_id: str | None) -> Ask:
    return Ask(
        caller=HOST_PREFIX + host.provider_id,
        provider_id=host.provider_id,
        kind=asking.UNKNOWN_KIND,
        content={},
        request_id=request_id,
        session_id=host.session_id,
        claimed_session=session_id,
    )


async def send(
    gateway: Gateway, host: Outsider, session_id: str, sent: HostRequest, wait_seconds: float
) -> views.Request:
    gateway.broker.rate_limit.charge(HOST_PREFIX + host.provider_id)
    kind = sent.kind.strip().upper()
    ask = replace(
        _ask(host, session_id, sent.request_id),
        kind=kind if kind in PAYLOADS else asking.UNKNOWN_KIND,
        content=asking.for_scanning(kind, sent.payload),
        claimed_hash=sent.descriptor_hash,
    )
    if session_id == host.session_id:
        await _quarantine_if_drifted(gateway, host, sent.descriptor_hash)
    return await requests.admit_and_wait(gateway, ask, wait_seconds)


async def _quarantine_if_drifted(gateway: Gateway, outsider: Outsider, claimed: str) -> None:
    """A session that only lags behind a new pin is refused, but is no news to the owner."""

    def drifted(state: State) -> Provider | None:
        host = state.require(Provider, outsider.provider_id)
        session = state.require(CallerSession, outsider.session_id)
        is_known = claimed in (host.descriptor_hash, session.descriptor_hash)
        return host if host.takes_calls and not is_known and not session.ending else None

    def job(transaction: Transaction) -> None:
        if host := drifted(transaction.state):
            shown = claimed if _HASH.fullmatch(claimed) else "(not a hash)"
            diff = descriptors.diff(
                {"descriptor_hash": host.descriptor_hash}, {"descriptor_hash": shown}
            )
            reason = "it sent a request under another descriptor, which it has not declared"
            entries = provider_table.quarantine(
                transaction.state, host, "drift", reason, provider_table.as_pinned(host)
            )
            transaction.append(entries, host_requests.with_body(diff=diff))

    if await gateway.broker.readers.lookup(drifted):
        await gateway.broker.writer.write(job)


async def take_chunk(
    gateway: Gateway, host: Outsider, session_id: str, chunk: Chunk, wait_seconds: float
) -> views.Request | views.ChunkTaken:
    broker, request_id = gateway.broker, chunk.request_id
    streams = broker.part(Streams)
    ask = _ask(host, session_id, request_id)
    if (host, request_id) not in streams.open:
        earlier = await broker.readers.lookup(
            lambda s: reads.by_request_id(s, ask.caller, request_id)
        )
        if earlier and earlier.kind == asking.UNKNOWN_KIND:  # the rest of a stream that broke
            return requests.present(earlier)
    whole = _take(gateway, host, session_id, chunk)
    if whole is None:
        return views.ChunkTaken(request_id=request_id, next_seq=chunk.seq + 1)
    stream = streams.end(host, request_id)
    try:
        if isinstance(whole, HostRequest):
            return await send(gateway, host, session_id, whole, wait_seconds)
        broker.rate_limit.charge(ask.caller)
        return await requests.admit_and_wait(gateway, replace(ask, broken=whole), wait_seconds)
    finally:
        if stream:
            stream.judged.set()


def _take(
    gateway: Gateway, host: Outsider, session_id: str, chunk: Chunk
) -> HostRequest | Ruling | None:
    if session_id != host.session_id:
        return firewall.WRONG_SESSION
    try:
        data = gateway.broker.part(Streams).take(host, chunk, gateway.broker.clock.now())
        if data is None:
            return None
        whole = validate(parse_json(data, gateway.broker.settings.limits.nesting), HostRequest)
    except StreamBroken as broken:
        return ruling("REJECTED", broken.code, f"the stream broke: {broken.reason}", blames=True)
    except Refusal:
        reason = "the data is not a request in JSON, with `kind`, `descriptor_hash` and `payload`"
        return ruling("SCHEMA_INVALID", "stream_not_a_request", reason, blames=True)
    except Exception as error:
        return firewall.failed_check(error)
    whole.request_id = chunk.request_id
    return whole


async def give_up(gateway: Gateway, host: Outsider, request_id: str) -> None:
    if stream := gateway.broker.part(Streams).end(host, request_id):
        broken = ruling("REJECTED", "stream_unended", "the stream never ended", blames=True)
        try:
            await admission.admit(
                gateway, replace(_ask(host, host.session_id, request_id), broken=broken)
            )
        finally:
            stream.judged.set()
