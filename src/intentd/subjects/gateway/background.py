"""What the gateway does unasked: it takes up approved requests, and watches its providers."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from intentd.home import Home
from intentd.kernel.broker import Broker
from intentd.kernel.effects import Backoff
from intentd.kernel.state import StoredState
from intentd.kernel.transaction import Transaction
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol.names import BROKER
from intentd.store.entries import Entry
from intentd.subjects.gateway import actions, admission, drift, hosts
from intentd.subjects.gateway.actions import Action
from intentd.subjects.gateway.connections import Link
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.records import Delegation, Provider
from intentd.subjects.gateway.rules import provider_table, sessions
from intentd.subjects.gateway.streams import Streams

_IN_USE_SECONDS = 10 * 60
_IDLE_SECONDS = 30 * 60

_PROVIDER_NEWS = f.kinds(
    g.ProviderMoved, g.ProviderPinned, g.ProviderQuarantined, g.TierChanged, g.SessionEnded
)


@asynccontextmanager
async def operating(broker: Broker, home: Home) -> AsyncIterator[Gateway]:
    """It needs the home, which has the providers' commands, so it is no part of the `lifecycle`."""
    broker.add_part(gateway := Gateway(broker, home))
    _watch(gateway)
    broker.effects.declare(Action, partial(actions.left_running, gateway))
    broker.after_commit += (gateway.catalogs.after_commit, partial(_stop_cancelled, broker))
    try:
        async with broker.effects.running():
            await broker.writer.write(partial(_end_discoveries, gateway))
            yield gateway
    finally:
        left = filter(None, (link.upstream for link in gateway.connections.links))
        await asyncio.gather(*(upstream.close() for upstream in left), return_exceptions=True)
        gateway.inspector.close()


def _watch(gateway: Gateway) -> None:
    watch = gateway.broker.effects.watch
    ready = watch(partial(_resume_ready, gateway), partial(_may_make_ready, gateway.broker))
    gateway.on_request_ready = ready.prompt
    streams = Streams(gateway.settings)
    streams.on_opened = watch(partial(_end_silent_streams, gateway, streams)).prompt
    gateway.broker.add_part(streams)
    gateway.connections.on_change = watch(partial(_check_links, gateway), _is_provider_news).prompt
    watch(partial(_probe_degraded, gateway, Backoff()), _is_provider_news)


def _end_discoveries(gateway: Gateway, transaction: Transaction) -> None:
    for provider in transaction.state.find(Provider, state="DISCOVERING"):
        if gateway.runs(provider):
            reason = "the broker stopped during discovery"
            transaction.append([provider_table.moved(provider, "REGISTERED", reason)])


def _stop_cancelled(broker: Broker, entries: Sequence[Entry]) -> None:
    for entry in entries:
        if isinstance(entry.facts, g.DelegationCancelled):
            assert entry.delegation_id
            if action := broker.effects.under_way(Action, entry.delegation_id):
                action.stop("cancelled", entry.facts.reason)


_DECISIONS = f.kinds(f.ApprovalAnswered, g.EvidenceReleased)


def _may_make_ready(broker: Broker, entry: Entry) -> bool:
    """On a shared store, another broker may admit a call to a provider that this one runs."""
    kind = entry.facts.KIND
    return entry.delegation_id is not None and (
        kind in _DECISIONS or (broker.is_shared and kind == g.VerdictIssued.KIND)
    )


def _is_provider_news(entry: Entry) -> bool:
    return entry.facts.KIND in _PROVIDER_NEWS


def _resume_ready(gateway: Gateway, state: StoredState) -> None:
    for asked in state.find(Delegation, live=True):
        if asked.status == "ready" and actions.is_ours(
            gateway, asked, state.require(Provider, asked.doer)
        ):
            resume = partial(admission.resume, gateway, asked)
            gateway.broker.effects.once(asked.delegation_id, resume)


def _end_silent_streams(gateway: Gateway, streams: Streams, _: StoredState) -> bool:
    for stream in streams.silent(gateway.broker.clock.now()):
        gateway.broker.effects.once(stream, partial(hosts.give_up, gateway, *stream))
    return bool(streams.open)


def _check_links(gateway: Gateway, state: StoredState) -> bool:
    """Close the connections that nobody needs, and compare the others with their pins."""
    effects, links = gateway.broker.effects, gateway.connections.links
    # Requests go on during the reads below, so what those see holds only for links that lay still.
    uses_when_idle = {link: link.uses for link in links if not link.is_busy}
    for link in list(links):
        provider = state.require(Provider, link.provider_id)
        idle_seconds = (gateway.broker.clock.now() - link.used_at).total_seconds()
        in_service = provider.takes_calls and not link.is_retired
        is_wanted = in_service and _is_wanted(gateway.broker, state, link, idle_seconds)
        if not is_wanted and link.uses == uses_when_idle.get(link):
            if upstream := gateway.connections.forget(link):
                effects.spawn(upstream.close())
        elif in_service and link.is_open and link.caller != BROKER:
            in_use = link.calls or idle_seconds < _IN_USE_SECONDS
            announced = link.changes != link.changes_compared
            if announced or (in_use and drift.is_due(gateway, link, provider)):
                effects.once(link, partial(drift.compare, gateway, provider, link, afresh=False))
    return bool(links)


def _is_wanted(broker: Broker, state: StoredState, link: Link, idle_seconds: float) -> bool:
    """A server may hold state for its caller, so it lives as long as that caller is around."""
    if link.caller == BROKER or not link.is_open:
        return False
    if state.roster()[link.caller].is_host:
        return idle_seconds < _IDLE_SECONDS
    is_there = broker.attendance.presence(link.caller) != "offline"
    has_session = sessions.current(state, link.provider_id, link.caller) is not None
    return has_session and (is_there or idle_seconds < _IDLE_SECONDS)


def _probe_degraded(gateway: Gateway, backoff: Backoff, state: StoredState) -> bool:
    degraded = {
        each.provider_id: each
        for each in state.find(Provider, state="DEGRADED")
        # Listing its tools would not show that a call which needs a sign-in works again.
        if each.takes_calls and not each.unserved_tool and gateway.runs(each)
    }
    for name in backoff.due(degraded, asyncio.get_running_loop().time()):
        probe = partial(drift.reach, gateway, degraded[name], BROKER, None, afresh=True)
        gateway.broker.effects.once(("probe", name), probe)
    return bool(degraded)
