"""Actions: recorded as started, run outside the transaction, and their results judged."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from intentd.kernel.transaction import Transaction
from intentd.kernel.waiters import run_topic
from intentd.mcp_wire.client import UpstreamError
from intentd.process import sandbox
from intentd.protocol.gateway import ACCEPTED, Outcome
from intentd.protocol.payloads import Query
from intentd.protocol.problems import Refusal
from intentd.store import blobs
from intentd.store.errors import StoreDamaged, StoreError
from intentd.store.log import Origin
from intentd.subjects.gateway import asking, drift, evidence, host_requests, queries
from intentd.subjects.gateway.gateway import Gateway, Run
from intentd.subjects.gateway.inspection import Held, Inspected
from intentd.subjects.gateway.records import CallerSession, Delegation, Provider
from intentd.subjects.gateway.rules import delegations, firewall, verdicts
from intentd.subjects.gateway.rules.delegation_table import has_result_phase

T = TypeVar("T")
Json = dict[str, Any]

_MOST_TEST_OUTPUT_BYTES = 256 * 1024
_STORE_RETRY_SECONDS = 0.5


def runs_here(gateway: Gateway, provider: Provider) -> bool:
    """Among several brokers, it is the one on which the provider was added."""
    return not gateway.broker.is_shared or gateway.launches.is_here(provider)


def is_ours(gateway: Gateway, asked: Delegation, doer: Provider) -> bool:
    return not (asked.callee or asked.kind == "CONTROLLED_TEST") or runs_here(gateway, doer)


def begin(gateway: Gateway, transaction: Transaction, asked: Delegation, held: Held) -> Delegation:
    """If it is then `running`, the caller must `launch` it once this is committed."""
    state = transaction.state
    if not is_ours(gateway, asked, state.require(Provider, asked.doer)):
        return asked
    own_seconds = gateway.launches.call_seconds(state.require(Provider, asked.doer))
    seconds = own_seconds or gateway.settings.call_seconds
    transaction.append([delegations.start(transaction.world, asked, gateway.name, seconds)])
    if not has_result_phase(asked):
        host_requests.apply(transaction, state.require(Delegation, asked.delegation_id), held)
    return state.require(Delegation, asked.delegation_id)


def launch(gateway: Gateway, run: Run, *, has_waited: bool) -> None:
    delegation_id, link = run.asked.delegation_id, run.link
    gateway.runs[delegation_id] = run
    if link:
        link.calls += 1

    async def to_the_end() -> None:
        try:
            # Whoever knew of it may have cancelled it while there was no run to stop.
            await _carry_out(gateway, run, may_be_cancelled=has_waited or gateway.broker.is_shared)
        finally:
            del gateway.runs[delegation_id]
            if link:
                link.calls -= 1
            gateway.broker.waiters.notify(run_topic(delegation_id))

    gateway.spawn(to_the_end())


async def _carry_out(gateway: Gateway, run: Run, *, may_be_cancelled: bool) -> None:
    outcome: Outcome = "unknown"
    asked, link, readers = run.asked, run.link, gateway.broker.readers
    try:
        if may_be_cancelled and await readers.lookup(
            lambda state: state.require(Delegation, asked.delegation_id).cancelled
        ):
            run.stop("cancelled", "it was cancelled as it began")
        if run.stopped_for:
            outcome = "not_sent"
            return await _break_off(gateway, asked, outcome, *run.stopped_for)
        run.work = asyncio.current_task()
        try:
            result = await _act(gateway, run)
        finally:
            run.work = None
    except asyncio.CancelledError:
        if run.stopped_for is None:
            raise
        code, reason = run.stopped_for
    except UpstreamError as error:
        outcome = "unknown" if error.sent else "not_sent"
        code, reason = error.code, drift.sentence(error)
        if link:
            link.compared_at = None  # so that it must show that it still answers
            with suppress(StoreError):
                doer = await readers.lookup(lambda state: state.require(Provider, asked.doer))
                await drift.failed(gateway, doer, error, tool=asked.tool)
    except sandbox.NoSandbox:
        outcome, code, reason = "not_sent", "no_sandbox", "the sandbox could not be set up"
    except Exception:
        await _break_off(gateway, asked, outcome, "internal_error", "the broker hit a bug")
        raise
    else:
        if link:
            await drift.after_call(gateway, link, asked.tool)
        inspected = await _inspect(gateway, run, result)
        judged = await _store(gateway, partial(_judge, asked.delegation_id, inspected))
        if judged.status == "done" and not judged.same_as:
            run.admitted = judged, inspected.held.cleared
        return None
    return await _break_off(gateway, asked, outcome, code, reason)


async def _act(gateway: Gateway, run: Run) -> Json:
    asked, held, link = run.asked, run.held, run.link
    if asked.kind == "CONTROLLED_TEST":
        return await _test(gateway, asked)
    if asked.kind == "QUERY":
        query = asking.typed_payload(asked.kind, held.cleared)
        assert isinstance(query, Query)
        try:
            answer = partial(queries.answer, asked.session_id, query)
            return host_requests.as_result(await gateway.broker.readers.scan(answer))
        except Refusal as refusal:
            return host_requests.as_result(refusal.to_problem(), is_error=True)

    def on_progress(report: Json) -> None:
        run.reports, run.report = run.reports + 1, report
        gateway.broker.waiters.notify(asked.delegation_id)

    assert link and link.upstream and asked.tool
    return await link.upstream.call(
        asked.tool,
        asking.call_in(asked.kind, held.original).get("arguments") or {},
        quiet_seconds=link.saved.launch.quiet_seconds or gateway.settings.quiet_seconds,
        longest_seconds=link.saved.launch.call_seconds or gateway.settings.call_seconds,
        on_progress=on_progress,
    )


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


async def _inspect(gateway: Gateway, run: Run, result: Json) -> Inspected:
    asked, catalog = run.asked, run.catalog

    def schema_fault(_: bool) -> str | None:
        schema = catalog.schema(asked.tool or "", "outputSchema") if catalog else None
        if schema is None or result.get("isError"):
            return None
        if "structuredContent" not in result:
            return "the result has no structuredContent, though its pinned schema promises that"
        fault = schema.fault(result["structuredContent"], quoting=False)
        return fault and f"the result does not fit the pinned schema {fault}"

    labels = asked.pin.labels if asked.pin else ()
    return await gateway.inspector.inspect(
        result, labels, schema_fault, poisoning=asked.kind != "QUERY"
    )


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
    is_held = judged.code in ("prompt_poisoning", "sensitive_content", "redacted")
    may_share = is_held and asked.reads and asked.same_decision
    if may_share and (earlier := evidence.decided_alike(transaction, asked, held)):
        transaction.append([verdicts.issue_as_before(transaction.world, asked, earlier)])
        return state.require(Delegation, delegation_id)
    origin = (
        host_requests.with_body(result=held.cleared) if judged.verdict in ACCEPTED else Origin()
    )
    transaction.append([verdicts.issue(transaction.world, case, asked, "result", judged)], origin)
    asked = state.require(Delegation, delegation_id)
    if asked.held_result:
        blobs.put(transaction.db, asked.held_result, inspected.packed or held.pack())
    return asked


async def _break_off(
    gateway: Gateway, asked: Delegation, outcome: Outcome, code: str, reason: str
) -> None:
    def job(transaction: Transaction) -> None:
        now = transaction.state.require(Delegation, asked.delegation_id)
        if now.status == "running":
            transaction.append(delegations.break_off(transaction.state, now, outcome, code, reason))

    await _store(gateway, job)


async def _store(gateway: Gateway, job: Callable[[Transaction], T]) -> T:
    """The action has happened, so its end is worth waiting for the store."""
    while True:
        try:
            return await gateway.broker.writer.write(job)
        except StoreDamaged:
            raise
        except StoreError:
            await asyncio.sleep(_STORE_RETRY_SECONDS)
