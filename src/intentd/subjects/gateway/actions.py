"""Carrying out a request that the firewall has admitted, and judging its result."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from intentd.kernel.effects import Effect, Unfinished
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State
from intentd.mcp_wire.client import Terms, UpstreamError
from intentd.mcp_wire.client.wire import SessionExpired
from intentd.process import sandbox
from intentd.protocol.gateway import ACCEPTED, Listening, Outcome
from intentd.protocol.payloads import Query
from intentd.protocol.problems import Refusal
from intentd.store import blobs
from intentd.store.errors import StoreError
from intentd.store.log import Origin
from intentd.subjects.gateway import asking, drift, host_requests, reads
from intentd.subjects.gateway.connections import Link
from intentd.subjects.gateway.descriptors import Catalog
from intentd.subjects.gateway.evidence import held
from intentd.subjects.gateway.features import has_only_pinned
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.inspection import Held, Inspected
from intentd.subjects.gateway.records import CallerSession, Delegation, Provider
from intentd.subjects.gateway.relay import Relay
from intentd.subjects.gateway.rules import delegations, firewall
from intentd.subjects.gateway.rules.delegation_table import has_result_phase

Json = dict[str, Any]

_MOST_TEST_OUTPUT_BYTES = 256 * 1024


def is_ours(gateway: Gateway, asked: Delegation, doer: Provider) -> bool:
    return not (asked.callee or asked.kind == "CONTROLLED_TEST") or gateway.runs(doer)


def begin(gateway: Gateway, transaction: Transaction, asked: Delegation, held: Held) -> Delegation:
    """If it is then `running`, the caller must `start` its `Action` after the commit."""
    state = transaction.state
    if not is_ours(gateway, asked, state.require(Provider, asked.doer)):
        return asked
    own_seconds = gateway.launches.call_seconds(state.require(Provider, asked.doer))
    seconds = own_seconds or gateway.settings.call_seconds
    transaction.append([delegations.start(transaction.world, asked, gateway.name, seconds)])
    if not has_result_phase(asked):
        host_requests.apply(transaction, state.require(Delegation, asked.delegation_id), held)
    return state.require(Delegation, asked.delegation_id)


def left_running(gateway: Gateway, state: State) -> list[str]:
    is_shared = gateway.broker.is_shared
    return [
        asked.delegation_id
        for asked in state.find(Delegation, live=True)
        if asked.status == "running" and (asked.broker == gateway.name or not is_shared)
    ]


class _Unreachable(Exception):
    def __init__(self, why: firewall.Ruling) -> None:
        self.why = why


class Action(Effect[Json]):
    """A tool call, a controlled test or a query. `link` and `catalog` are those of the callee."""

    def __init__(
        self,
        gateway: Gateway,
        asked: Delegation,
        held: Held,
        link: Link | None,
        catalog: Catalog | None,
        listening: Listening | None,
    ) -> None:
        super().__init__(asked.delegation_id)
        self._gateway, self._asked, self._held = gateway, asked, held
        self._link, self._catalog, self._listening = link, catalog, listening
        self._has_waited = False
        self._relay: Relay | None = None
        # How many reports of progress have come, and the latest, which is not yet scanned.
        self.reports = 0
        self.report: Json | None = None
        # The request and its result, once the result has passed the firewall and is stored.
        self.admitted: tuple[Delegation, Json] | None = None

    def start(self, *, has_waited: bool) -> None:
        self._has_waited = has_waited
        ended = self._gateway.broker.effects.start(self)
        if self._link:
            self._link.begin_call()
            ended.add_done_callback(lambda _: self._let_go())

    def _let_go(self) -> None:
        assert self._link
        self._link.end_call()
        if self._relay:
            self._relay.abandon()

    async def prepare(self) -> None:
        """Whoever knew of the request may have cancelled it while there was no action to stop."""
        broker = self._gateway.broker
        if (self._has_waited or broker.is_shared) and await broker.readers.lookup(
            lambda state: state.require(Delegation, self.key).cancelled
        ):
            self.stop("cancelled", "it was cancelled as it began")

    async def act(self) -> Json:
        gateway, asked, link = self._gateway, self._asked, self._link
        if asked.kind == "CONTROLLED_TEST":
            return await _test(gateway, asked)
        if asked.kind == "QUERY":
            return await _query(gateway, asked, self._held)
        assert link
        try:
            return await self._send(link)
        except SessionExpired as error:
            if error.sent:
                raise
            return await self._send(await self._new_link(link, error))

    async def _new_link(self, old: Link, error: UpstreamError) -> Link:
        """The server did nothing with the call. A new session is compared with the pin first."""
        gateway, asked = self._gateway, self._asked
        doer = await gateway.broker.readers.lookup(lambda s: s.require(Provider, asked.doer))
        if not doer.takes_calls or doer.pinned_event_id != old.pin:
            raise error
        reached = await drift.reach(gateway, doer, asked.caller, old.folder, afresh=True)
        if not isinstance(reached, Link):
            raise _Unreachable(reached)
        self._let_go()
        self._link = reached
        reached.begin_call()
        return reached

    async def _send(self, link: Link) -> Json:
        gateway, asked, upstream = self._gateway, self._asked, link.upstream
        assert upstream and asked.tool
        launch, listening, sent = link.saved.launch, self._listening, self._held.original
        arguments = asking.call_in(asked.kind, sent).get("arguments") or {}
        self._relay = relay = Relay(gateway, link, asked, listening, sent.get("roots"))
        logs = listening and "logging" in link.features
        terms = Terms(
            quiet_seconds=launch.quiet_seconds or gateway.settings.quiet_seconds,
            longest_seconds=launch.call_seconds or gateway.settings.call_seconds,
            on_progress=self._on_progress,
            listener=relay,
            meta=sent.get("meta", {}),
            capabilities={str(name): x for name, x in listening.capabilities.items()}
            if listening
            else {},
            log_level=listening.log_level if listening and logs else None,
        )
        await upstream.give_roots(sent.get("roots"))
        subscribed = relay.channel.subscribed if relay.channel else set()
        if "resources" in link.features:
            for uri in subscribed - upstream.subscribed.keys():  # it has been started anew
                await upstream.request("resources/subscribe", {"uri": uri}, terms)
        if asked.method is None:
            result = await upstream.call(asked.tool, arguments, terms)
        else:
            result = await upstream.request(asked.method, arguments, terms)
        if asked.method == "resources/subscribe" and not result.get("isError"):
            subscribed.add(arguments["uri"])
        elif asked.method == "resources/unsubscribe":
            subscribed.discard(arguments["uri"])
        await relay.end()
        return result

    def _on_progress(self, report: Json) -> None:
        self.reports, self.report = self.reports + 1, report
        self._gateway.broker.waiters.notify(self.key)
        if self._relay:
            self._relay.progress(report)

    async def finish(self, result: Json) -> None:
        gateway, asked = self._gateway, self._asked
        if self._link:
            await drift.after_call(gateway, self._link, asked.tool)
        inspected = await _inspect(gateway, asked, self._catalog, result)
        judged = await gateway.broker.effects.record(partial(_judge, self.key, inspected))
        if judged.status == "done" and not judged.same_as:
            self.admitted = judged, inspected.held.cleared

    async def explain(self, error: Exception) -> Unfinished | None:
        if isinstance(error, sandbox.NoSandbox):
            return Unfinished("no_sandbox", "the sandbox could not be set up", may_have_acted=False)
        if isinstance(error, _Unreachable):
            return Unfinished(error.why.code, "; ".join(error.why.reasons), may_have_acted=False)
        if not isinstance(error, UpstreamError):
            return None
        gateway, asked = self._gateway, self._asked
        if self._link:
            self._link.compared_at = None  # so that it must show that it still answers
            with suppress(StoreError):
                doer = await gateway.broker.readers.lookup(
                    lambda state: state.require(Provider, asked.doer)
                )
                await drift.failed(gateway, doer, error, tool=asked.tool)
        return Unfinished(error.code, drift.sentence(error), may_have_acted=error.sent)

    @staticmethod
    def break_off(key: str, why: Unfinished, transaction: Transaction) -> None:
        state = transaction.state
        asked = state.require(Delegation, key)
        outcome: Outcome = "unknown" if why.may_have_acted else "not_sent"
        if asked.status == "running":
            transaction.append(delegations.break_off(state, asked, outcome, why.code, why.reason))


async def _query(gateway: Gateway, asked: Delegation, held: Held) -> Json:
    query = asking.typed_payload(asked.kind, held.cleared)
    assert isinstance(query, Query)
    try:
        answer = partial(host_requests.answer_query, asked.session_id, query)
        return host_requests.as_result(await gateway.broker.readers.scan(answer))
    except Refusal as refusal:
        return host_requests.as_result(refusal.to_problem(), is_error=True)


async def _test(gateway: Gateway, asked: Delegation) -> Json:
    declared = gateway.settings.tests.get(asked.tool or "")
    if declared is None:
        raise sandbox.NoSandbox
    host = await gateway.broker.readers.lookup(lambda state: state.require(Provider, asked.doer))
    folder = Path(gateway.launches.require(host).folder) / Path(declared.folder or "").expanduser()
    finished = await sandbox.run(
        list(declared.command),
        folder,
        timeout_seconds=declared.timeout_seconds,
        memory_bytes=declared.memory_mb * 1024 * 1024,
        max_output_bytes=_MOST_TEST_OUTPUT_BYTES,
        hidden=[gateway.home.path],
        readable=[folder / Path(each).expanduser() for each in declared.readable],
    )
    summary = {name: getattr(finished, name) for name in ("exit_code", "timed_out", "truncated")}
    return {
        "content": [{"type": "text", "text": finished.output}],
        "structuredContent": summary,
        "isError": finished.exit_code != 0,
    }


async def _inspect(
    gateway: Gateway, asked: Delegation, catalog: Catalog | None, result: Json
) -> Inspected:
    def schema_fault(_: bool) -> str | None:
        schema = catalog.schema(asked.tool or "", "outputSchema") if catalog else None
        if schema is None or result.get("isError"):
            return None
        if "structuredContent" not in result:
            return "the result has no structuredContent, though its pinned schema promises that"
        fault = schema.fault(result["structuredContent"], quoting=False)
        return fault and f"the result does not fit the pinned schema {fault}"

    labels = asked.pin.labels if asked.pin else ()
    inspected = await gateway.inspector.inspect(
        result, labels, schema_fault, poisoning=asked.kind != "QUERY", source_ok=bool(asked.callee)
    )
    # Clients list resources as they start, which must not taint every window for nothing.
    is_list = asked.method == "resources/list"
    if asked.method and (not result or (is_list and catalog and has_only_pinned(catalog, result))):
        return replace(inspected, found=replace(inspected.found, is_all_pinned=True))
    return inspected


def _judge(delegation_id: str, inspected: Inspected, transaction: Transaction) -> Delegation:
    state, held = transaction.state, inspected.held
    asked = state.require(Delegation, delegation_id)
    if asked.status != "running":  # it was given up for lost
        return asked
    failed = held.original.get("isError")
    transaction.append([delegations.finish(asked, "failed" if failed else "succeeded")])
    asked = state.require(Delegation, delegation_id)
    case = firewall.Case(
        state=state,
        asked=asked,
        provider=state.require(Provider, asked.provider_id),
        callee=state.require(Provider, asked.doer),
        session=state.require(CallerSession, asked.session_id),
        found=inspected.found,
    )
    judged = firewall.judge_result(case)
    is_held = judged.code in firewall.HOLDS_CONTENT
    may_share = is_held and asked.reads and asked.same_decision
    if may_share and (earlier := _decided_alike(transaction, asked, held)):
        transaction.append([firewall.issue_as_before(transaction.world, asked, earlier)])
        return state.require(Delegation, delegation_id)
    origin = (
        host_requests.with_body(result=held.cleared) if judged.verdict in ACCEPTED else Origin()
    )
    transaction.append(
        [firewall.issue_verdict(transaction.world, case, asked, "result", judged)], origin
    )
    asked = state.require(Delegation, delegation_id)
    if asked.held_result:
        blobs.put(transaction.db, asked.held_result, inspected.packed or held.pack())
    return asked


_MOST_COMPARED = 20


def _decided_alike(transaction: Transaction, asked: Delegation, result: Held) -> Delegation | None:
    """An earlier call of this caller and tool with the very same result, released or awaiting that.

    A read always runs anew, so without this a model that reads again would never get past it.
    """
    state = transaction.state
    transaction.flush()
    released = reads.released_to(state.db, asked.caller, _MOST_COMPARED)
    for each in (*released, *state.find(Delegation, live=True, caller=asked.caller)):
        is_alike = (each.callee, each.tool, each.pin) == (asked.callee, asked.tool, asked.pin)
        is_decided = (each.result_released and not each.heard) or each.status == "awaiting_release"
        if is_alike and is_decided and each.held_result and held(state, each.held_result) == result:
            return each
    return None
