"""What the gateway does unasked: it takes up approved work, and watches its providers."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from intentd.home import Home
from intentd.kernel.broker import Broker
from intentd.kernel.state import StoredState
from intentd.kernel.transaction import Transaction
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol.hook_facts import HookFired
from intentd.protocol.names import BROKER
from intentd.store.entries import Entry
from intentd.store.errors import StoreError
from intentd.subjects.gateway import actions, drift, hosts, resuming
from intentd.subjects.gateway.connections import Link
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.records import Delegation, Provider
from intentd.subjects.gateway.rules import delegations, providers, sessions
from intentd.subjects.gateway.screening import screen
from intentd.subjects.hooks.rules import calls

_LOOK_SECONDS = 1.0
_LONGEST_PROBE_GAP_SECONDS = 60.0
_IN_USE_SECONDS = 10 * 60
_IDLE_SECONDS = 30 * 60
_FINISH_ACTIONS_SECONDS = 2.0
_STOPPED = "the broker stopped while the action ran"

_PROVIDER_NEWS = f.kinds(g.ProviderMoved, g.ProviderQuarantined, g.TierChanged, g.SessionEnded)

logger = logging.getLogger(__name__)


@asynccontextmanager
async def operating(broker: Broker, home: Home) -> AsyncIterator[Gateway]:
    gateway = Gateway(broker, home)
    upkeep = _Upkeep(gateway)
    await broker.writer.write(partial(_recover, gateway))
    broker.screen = partial(screen, gateway.inspector)
    broker.after_commit += (gateway.catalogs.after_commit, upkeep.after_commit)
    running = asyncio.create_task(upkeep.run())
    try:
        yield gateway
    finally:
        running.cancel()
        await asyncio.wait([running])
        await _stop(gateway)


def _recover(gateway: Gateway, transaction: Transaction) -> None:
    """What this broker had begun when it died is never run again by itself."""
    state, is_shared = transaction.state, gateway.broker.is_shared
    for asked in state.find(Delegation, live=True):
        if asked.status == "running" and (asked.broker == gateway.name or not is_shared):
            lost = delegations.break_off(state, asked, "unknown", "broker_lost", _STOPPED)
            transaction.append(lost)
    for provider in state.find(Provider, state="DISCOVERING"):
        if actions.runs_here(gateway, provider):
            reason = "the broker stopped during discovery"
            transaction.append([providers.moved(provider, "REGISTERED", reason)])


async def _let_actions_finish(gateway: Gateway) -> None:
    if gateway.runs and gateway.tasks:
        await asyncio.wait(gateway.tasks, timeout=_FINISH_ACTIONS_SECONDS)


async def _stop(gateway: Gateway) -> None:
    await _let_actions_finish(gateway)
    for run in gateway.runs.values():
        run.stop("broker_lost", _STOPPED)
    await _let_actions_finish(gateway)
    for task in gateway.tasks:
        task.cancel()
    await asyncio.gather(*gateway.tasks, return_exceptions=True)
    left = filter(None, (link.upstream for link in gateway.connections.links))
    await asyncio.gather(*(upstream.close() for upstream in left), return_exceptions=True)
    gateway.inspector.close()


class _Upkeep:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._under_way: set[Hashable] = set()
        # For each degraded provider: when to try it next, and how long the gap before that was.
        self._probes: dict[str, tuple[float, float]] = {}

    def after_commit(self, entries: Sequence[Entry]) -> None:
        gateway = self._gateway
        for entry in entries:
            facts = entry.facts
            if entry.delegation_id is None:
                is_call = isinstance(facts, HookFired) and facts.kind == "call_tool"
                if is_call or facts.KIND in _PROVIDER_NEWS:
                    gateway.stirred.set()
            elif isinstance(facts, g.DelegationCancelled):
                if run := gateway.runs.get(entry.delegation_id):
                    run.stop("cancelled", facts.reason)
            elif isinstance(facts, f.ApprovalAnswered | g.EvidenceReleased) or (
                gateway.broker.is_shared and isinstance(facts, g.VerdictIssued)
            ):
                gateway.stirred.set()

    async def run(self) -> None:
        """With nothing open or waiting, it sleeps until it is stirred."""
        gateway = self._gateway
        while True:
            gateway.stirred.clear()
            # Requests go on during the read, so what it sees holds only for links that lay still.
            idle = {link: link.uses for link in gateway.connections.links if not link.is_busy}
            try:
                is_busy = await gateway.broker.readers.lookup(partial(self._plan, idle))
            except StoreError:
                is_busy = True
            except Exception:  # approved work must not be left waiting for ever
                logger.exception("The gateway's upkeep failed")
                is_busy = True
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_SECONDS if is_busy else None):
                    await gateway.stirred.wait()

    def _plan(self, idle: dict[Link, int], state: StoredState) -> bool:
        """Start whatever is due, and say whether there is anything to look at again."""
        gateway = self._gateway
        for asked in state.find(Delegation, live=True):
            if asked.status == "ready" and actions.is_ours(
                gateway, asked, state.require(Provider, asked.doer)
            ):
                self._once(asked.delegation_id, partial(resuming.resume, gateway, asked))
        for hook in calls.due(state):
            self._once(calls.request_id(hook), partial(resuming.call_for, gateway, hook))
        for stream in gateway.streams.silent(gateway.broker.clock.now()):
            self._once(stream, partial(hosts.give_up, gateway, *stream))
        for link in list(gateway.connections.links):
            self._tend(state, link, idle.get(link))
        self._probe(state)
        return bool(
            self._under_way or self._probes or gateway.connections.links or gateway.streams.open
        )

    def _once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, Any]]) -> None:
        if key not in self._under_way:
            self._under_way.add(key)
            self._gateway.spawn(work()).add_done_callback(lambda _: self._under_way.discard(key))

    def _tend(self, state: StoredState, link: Link, uses_when_idle: int | None) -> None:
        gateway = self._gateway
        provider = state.require(Provider, link.provider_id)
        idle_seconds = (gateway.broker.clock.now() - link.used_at).total_seconds()
        in_service = provider.takes_calls and not link.is_retired
        is_wanted = in_service and self._is_wanted(state, link, idle_seconds)
        if not is_wanted and link.uses == uses_when_idle:
            if upstream := gateway.connections.forget(link):
                gateway.spawn(upstream.close())
        elif in_service and link.is_open and link.caller != BROKER:
            in_use = link.calls or idle_seconds < _IN_USE_SECONDS
            announced = link.changes != link.changes_compared
            if announced or (in_use and drift.is_due(gateway, link, provider)):
                self._once(link, partial(drift.compare, gateway, provider, link, afresh=False))

    def _is_wanted(self, state: StoredState, link: Link, idle_seconds: float) -> bool:
        """A server may hold state for its caller, so it lives as long as that is around."""
        if link.caller == BROKER or not link.is_open:
            return False
        if state.roster()[link.caller].is_host:
            return idle_seconds < _IDLE_SECONDS
        is_there = self._gateway.broker.attendance.presence(link.caller) != "offline"
        has_session = sessions.current(state, link.provider_id, link.caller) is not None
        return has_session and (is_there or idle_seconds < _IDLE_SECONDS)

    def _probe(self, state: StoredState) -> None:
        gateway, now = self._gateway, asyncio.get_running_loop().time()
        degraded = [
            each
            for each in state.find(Provider, state="DEGRADED")
            # Listing its tools would not show that a call which needs a sign-in works again.
            if not each.unserved_tool and actions.runs_here(gateway, each)
        ]
        first = (now + _LOOK_SECONDS, _LOOK_SECONDS)
        self._probes = {p.provider_id: self._probes.get(p.provider_id, first) for p in degraded}
        for provider in degraded:
            due, gap = self._probes[provider.provider_id]
            if now >= due and provider.takes_calls:
                gap = min(2 * gap, _LONGEST_PROBE_GAP_SECONDS)
                self._probes[provider.provider_id] = (now + gap, gap)
                probe = partial(drift.reach, gateway, provider, BROKER, None, afresh=True)
                self._once(("probe", provider.provider_id), probe)
