"""Awaiting, reading and cancelling requests, and noting what their callers have been shown."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from intentd.kernel import exposure, presenting
from intentd.kernel.broker import Broker
from intentd.kernel.identity import Outsider
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.submit import submit
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State
from intentd.protocol import gateway_views as views
from intentd.protocol.gateway import RequestQuery, RequestWait
from intentd.protocol.names import HOST_PREFIX, fold
from intentd.protocol.problems import Refusal, not_found
from intentd.protocol.views import Event, Page
from intentd.store.errors import StoreError
from intentd.subjects.approvals.records import Approval
from intentd.subjects.gateway import admission, evidence, reads
from intentd.subjects.gateway.actions import Action
from intentd.subjects.gateway.asking import Ask
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.records import Delegation
from intentd.subjects.gateway.rules import delegations

_CANCEL_SECONDS = 5.0
_LONGEST_PROGRESS_MESSAGE = 4096


def present(asked: Delegation, result: dict[str, Any] | None = None) -> views.Request:
    return views.Request(
        request_id=asked.request_id or asked.delegation_id,
        delegation_id=asked.delegation_id,
        kind=asked.kind,
        provider_id=asked.provider_id,
        session_id=asked.session_id,
        caller=asked.caller,
        tool=asked.tool,
        status=asked.status,
        phase=asked.phase,
        verdict=asked.verdict,
        code=asked.code,
        reason="; ".join(asked.reasons),
        executed=asked.executed,
        outcome=asked.outcome,
        redacted=asked.redacted,
        approval_id=asked.approval_id,
        action_id=asked.action_id,
        evidence_id=asked.held_result or asked.held_request,
        result=result,
        progress=None,
        created_at=asked.created_at,
        event_id=asked.event_id,
        action=asked.action,
        folder=asked.folder,
        same_as=asked.same_as,
        answers_a_repeat=asked.answers_a_repeat,
        method=asked.method,
    )


def _note_output(asked: Delegation) -> None:
    if taint := delegations.taint_of_output(asked):
        exposure.note(taint, asked.last_event_id)


def _result(asked: Delegation, state: StoredState) -> dict[str, Any] | None:
    """Released content stays outside the log, so that a purge takes it back."""
    if asked.same_as and asked.status == "done":
        earlier = state.require(Delegation, asked.same_as)
        return _result(earlier, state)
    if (
        asked.result_released
        and asked.held_result
        and (held := evidence.held(state, asked.held_result))
    ):
        _note_output(asked)
        return held.cleared if asked.redacted else held.original
    if asked.result_event_id is None:
        return None
    return presenting.content(state, asked.result_event_id).get("result")


def _note(asked: Delegation, state: StoredState) -> str | None:
    if asked.code != "approval_rejected":
        return None
    event_id = state.require(Approval, asked.approval_id).close_event_id
    return presenting.content(state, event_id).get("text") if event_id else None


def _in_step(gateway: Gateway, shown: views.Request) -> views.Request:
    """So that its caller can hand on the messages that came before the result, before it."""
    number = gateway.channels.last_number(shown.caller, shown.request_id)
    return replace(shown, last_message=number) if number else shown


async def _progress(gateway: Gateway, asked: Delegation, action: Action) -> views.Progress | None:
    """A message that the firewall would not pass as a result is left out."""
    number, report = action.reports, action.report or {}
    done, total, message = (report.get(name) for name in ("progress", "total", "message"))
    if not isinstance(done, int | float):
        return None
    fits = isinstance(message, str) and len(message) <= _LONGEST_PROGRESS_MESSAGE
    message = await gateway.inspector.without_secrets(str(message)) if fits else None
    if message:
        _note_output(asked)
    total = total if isinstance(total, int | float) else None
    return views.Progress(number=number, progress=done, total=total, message=message)


async def _reply(
    gateway: Gateway,
    delegation_id: str,
    seconds: float,
    enough: Callable[[Delegation], bool],
    reader: Participant | None = None,
) -> views.Request:
    """If `reader` is its caller, that has then heard how it ended."""

    def look(state: StoredState) -> tuple[Delegation, dict[str, Any] | None, str | None]:
        asked = state.require(Delegation, delegation_id)
        return asked, _result(asked, state), _note(asked, state)

    asked, result, note = await gateway.broker.waiters.until(
        delegation_id,
        seconds,
        lambda: gateway.broker.readers.lookup(look),
        lambda found: enough(found[0]),
    )
    if reader and asked.deferred:
        await _note_heard(gateway.broker, reader, {delegation_id: asked.last_event_id})
    shown = _in_step(gateway, replace(present(asked, result), note=note))
    if asked.status == "running" and (
        action := gateway.broker.effects.under_way(Action, delegation_id)
    ):
        return replace(shown, progress=await _progress(gateway, asked, action))
    return shown


def _is_at_rest(asked: Delegation) -> bool:
    return asked.status not in ("ready", "running")


async def admit_and_wait(gateway: Gateway, ask: Ask, wait_seconds: float) -> views.Request:
    delegation_id = (await admission.admit(gateway, ask)).delegation_id
    if (action := gateway.broker.effects.under_way(Action, delegation_id)) is None:
        return await _reply(gateway, delegation_id, wait_seconds, _is_at_rest)
    await gateway.broker.effects.wait_for(action, wait_seconds)
    if action.admitted is None:
        return await _reply(gateway, delegation_id, 0, _is_at_rest)
    asked, result = action.admitted
    _note_output(asked)
    return _in_step(gateway, present(asked, result))


async def _find(gateway: Gateway, reader: Participant | Outsider, request_id: str) -> Delegation:
    name = HOST_PREFIX + reader.provider_id if isinstance(reader, Outsider) else reader.name
    if admitting := gateway.admissions.get((name, request_id)):
        await asyncio.wait([admitting])

    def look(state: StoredState) -> Delegation:
        who = state.require(Participant, name)
        asked = reads.by_any_key(state, who, request_id)
        asked = asked or reads.by_brokers_id(state, fold(request_id))
        if asked is None or not _sees(state, reader, asked):
            raise not_found("request", request_id)
        return asked

    return await gateway.broker.readers.lookup(look)


def _sees(state: StoredState, reader: Participant | Outsider, asked: Delegation) -> bool:
    if isinstance(reader, Outsider):
        return asked.session_id == reader.session_id
    if reader.is_owner or reader.name == asked.caller:
        return True
    approval = state.get(Approval, asked.approval_id) if asked.approval_id else None
    return approval is not None and reader.name in (approval.asker, *approval.approvers)


async def get(
    gateway: Gateway, reader: Participant | Outsider, request_id: str, query: RequestWait
) -> views.Request:
    delegation_id = (await _find(gateway, reader, request_id)).delegation_id

    def enough(asked: Delegation) -> bool:
        action, seen = gateway.broker.effects.under_way(Action, delegation_id), query.progress_after
        return not asked.live or (seen is not None and action is not None and action.reports > seen)

    hears = None if query.peek or isinstance(reader, Outsider) else reader
    return await _reply(gateway, delegation_id, query.wait, enough, hears)


async def listing(
    gateway: Gateway, reader: Participant, query: RequestQuery
) -> Page[views.Request]:
    if not reader.is_owner and query.caller not in (None, reader.name):
        return Page([], more=False)
    own = query if reader.is_owner else replace(query, caller=reader.name)
    return await gateway.broker.readers.scan(
        lambda state: presenting.page(reads.delegations(state.db, own), own.limit, present)
    )


async def cancel(gateway: Gateway, caller: Participant, request_id: str) -> views.Request:
    found = await _find(gateway, caller, request_id)

    def its_asker(state: State, sender: Participant, _: str) -> None:
        if not sender.is_owner and sender.name not in (
            found.caller,
            delegations.asker(state, found),
        ):
            raise Refusal(
                "not_permitted",
                f"Only {found.caller} may cancel {found.delegation_id}.",
                "If you are one of its approvers, reject it.",
            )

    def job(transaction: Transaction) -> None:
        asked = transaction.state.require(Delegation, found.delegation_id)
        if entries := delegations.cancel(transaction.state, asked, caller.name):
            transaction.append(entries)

    # It is free, since a caller that is over its rate limit must still be able to stop a call.
    await submit(gateway.broker, caller, "cancel a request", job, may=its_asker, cost=0)
    return await _reply(gateway, found.delegation_id, _CANCEL_SECONDS, _is_at_rest)


async def note_heard_in_inbox(broker: Broker, reader: Participant, items: Iterable[Event]) -> None:
    """For the items of the reader's own inbox, oldest first."""
    await _note_heard(
        broker, reader, {x.delegation_id: x.event_id for x in items if x.delegation_id}
    )


async def _note_heard(broker: Broker, reader: Participant, shown: Mapping[str, int]) -> None:
    """`shown` has, for each request in a reply, the newest of its events that the reply covers."""

    def job(transaction: Transaction) -> None:
        if entries := delegations.heard(transaction.state, reader.name, shown):
            transaction.append(entries)

    if shown and reader.kind == "agent":
        # Reading must work on a full disk. A gate then hands the outcome over once more.
        with suppress(StoreError):
            if await broker.readers.lookup(lambda s: delegations.heard(s, reader.name, shown)):
                await broker.writer.write(job)
