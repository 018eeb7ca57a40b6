"""Admitting a request: inspect it, compare its provider, judge it, record it and start its action.

A request that had to wait, for an approval or for another broker, is judged again in `resume`.
"""

import asyncio
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from intentd.kernel.broker import Broker
from intentd.kernel.records import Timer
from intentd.kernel.state import StoredState
from intentd.kernel.submit import anyone, submit
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import World, next_id
from intentd.process import sandbox
from intentd.protocol import gateway_facts as g
from intentd.protocol.gateway import TOOL_CALL, Listening, is_brokers_id
from intentd.protocol.problems import invalid
from intentd.store import blobs, log
from intentd.store.entries import Entry
from intentd.store.log import Origin
from intentd.subjects.gateway import (
    actions,
    asking,
    drift,
    evidence,
    host_requests,
    reads,
    ruled_calls,
)
from intentd.subjects.gateway.asking import Ask, Target
from intentd.subjects.gateway.connections import Link
from intentd.subjects.gateway.descriptors import Catalog
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.inspection import Held, Inspected
from intentd.subjects.gateway.records import CallerSession, Delegation, HookRun, Provider
from intentd.subjects.gateway.rules import (
    delegation_table,
    delegations,
    firewall,
    sessions,
    suggestions,
)
from intentd.subjects.gateway.rules.delegation_table import DELEGATION_TIMER
from intentd.subjects.gateway.rules.firewall import Case, Inspection, Ruling, ruling

_ERASED = ruling("REJECTED", "content_erased", "what it asked for has been erased")


class _Prepared(msgspec.Struct, frozen=True):
    ask: Ask
    target: Target
    inspected: Inspected
    link: Link | None
    objection: Ruling | None
    path_arguments: dict[str, Any] = {}


async def admit(gateway: Gateway, ask: Ask) -> Delegation:
    """Its action is under way when this returns. A client that hangs up does not stop it."""
    admitting = gateway.broker.effects.spawn(_admit(gateway, ask))
    if ask.request_id:
        key = (ask.caller, ask.request_id)
        gateway.admissions[key] = admitting
        admitting.add_done_callback(lambda _: gateway.admissions.pop(key, None))
    return await asyncio.shield(admitting)


async def call_for_hook(broker: Broker, run: HookRun) -> None:
    params = run.params or {}
    ask = Ask(
        caller=run.author,
        provider_id=run.provider_id,
        kind=TOOL_CALL,
        content={"tool": run.tool, "arguments": params.get("arguments") or {}},
        folder=params.get("folder"),
        request_id=run.request_id,
        broken=_ERASED if run.params is None else None,
        hook=run,
    )
    await admit(broker.part(Gateway), ask)


async def _admit(gateway: Gateway, ask: Ask) -> Delegation:
    def look(state: StoredState) -> Delegation | Target:
        earlier = _earlier(state, ask)
        return (
            earlier
            if earlier and _is_same(state, earlier, ask)
            else asking.locate(gateway, state, ask)
        )

    target = await gateway.broker.readers.lookup(look)
    if isinstance(target, Delegation):
        return target
    prepared = await _prepare(gateway, ask, target)
    with prepared.link.in_use() if prepared.link else nullcontext():
        asked, is_new = await submit(
            gateway.broker,
            target.caller,
            "make a request",
            partial(_record, gateway, prepared),
            may=anyone,  # the firewall decides
            cost=0,  # the route has charged for it before the checks, which cost too
            confined=False,  # the confined reach no provider, and approvers are of every project
        )
    if is_new and asked.status == "running":
        held, catalog = prepared.inspected.held, target.callee_catalog
        action = actions.Action(gateway, asked, held, prepared.link, catalog, ask.listening)
        action.start(has_waited=False)
    elif asked.status == "ready":
        gateway.on_request_ready()
    return asked


def _earlier(state: StoredState, ask: Ask) -> Delegation | None:
    """The request with the same key. A call without one joins its twin that awaits approval."""
    if ask.request_id is None:
        pending = state.find(Delegation, live=True, caller=ask.caller)
        waiting = (each for each in pending if each.is_waiting and each.answers_a_repeat)
        twins = (each for each in waiting if _is_same(state, each, ask))
        return next(twins, None) if ask.kind == TOOL_CALL else None
    if not is_brokers_id(ask.request_id):
        return reads.by_request_id(state, ask.caller, ask.request_id)
    earlier = reads.by_brokers_id(state, ask.request_id)
    if earlier is None or earlier.caller != ask.caller:
        raise invalid("A `request_id` like d-1 or act-1 is the broker's to give.", "Use another.")
    return earlier


def _is_same(state: StoredState, earlier: Delegation, ask: Ask) -> bool:
    """Of a request that was redacted, only its provider and its kind are left to compare."""
    if ask.claimed_session != ask.session_id or ask.broken:
        return False
    if (earlier.provider_id, earlier.kind) != (ask.provider_id, ask.kind):
        return False
    if earlier.event_id < state.require(Provider, ask.provider_id).event_id:
        return False  # that was another provider under the same name
    content = log.require(state.db, earlier.event_id).content
    if content is None:
        return True
    sent: dict[str, object] = msgspec.json.decode(content)
    return sent["fingerprint"] == ask.fingerprint and sent.get("folder", ask.folder) == ask.folder


async def _prepare(gateway: Gateway, ask: Ask, target: Target) -> _Prepared:
    if ask.broken:
        return _Prepared(
            ask, target, Inspected(Inspection(broken=ask.broken), Held({})), None, None
        )
    callee, pin = target.callee, target.pin
    intent_bytes = gateway.broker.settings.limits.intent_bytes

    async def inspect(version: Ask) -> Inspected:
        return await gateway.inspector.inspect(
            asking.with_context(gateway, version, target),
            pin.labels if pin else (),
            partial(asking.schema_fault, version, target, intent_bytes),
            is_request=True,
            source_ok=ask.kind == TOOL_CALL,
        )

    inspected = await inspect(ask)
    if inspected.found.schema_fault:
        with suppress(ValueError, TimeoutError, RecursionError):  # it then stays refused
            mended, places = await gateway.inspector.run(partial(asking.converted, ask, target))
            if places:
                inspected = await inspect(mended)
                inspected = replace(inspected, found=replace(inspected.found, converted=places))
    masked = firewall.check_masks(ask.call.get("arguments"))
    if masked or target.place.fault:
        found = replace(inspected.found, masked=masked, unreachable=target.place.fault)
        inspected = replace(inspected, found=found)
    link, objection = None, await _objection(gateway, ask, target)
    may_go_on = target.provider.takes_calls and not (objection or masked or target.place.fault)
    if may_go_on and callee and pin and callee.takes_calls and gateway.runs(callee):
        afresh = pin.effect != "READ_ONLY"
        # A server gets its first roots as it starts, which is before the verdict.
        roots = inspected.held.original.get("roots") if inspected.is_clean else None
        reached = await _reach(
            gateway, callee, ask.caller, target.place, ask.call, afresh=afresh, roots=roots
        )
        if isinstance(reached, Link):
            link = reached
        else:
            inspected = replace(inspected, found=replace(inspected.found, unreachable=reached))
    paths = ruled_calls.path_arguments(gateway, ask, target) if link else {}
    return _Prepared(ask, target, inspected, link, objection, paths)


async def _reach(
    gateway: Gateway,
    callee: Provider,
    caller: str,
    place: asking.Place,
    call: asking.Json,
    *,
    afresh: bool,
    roots: list[asking.Json] | None,
) -> Link | Ruling:
    reached = await drift.reach(gateway, callee, caller, place.start_in, afresh=afresh, roots=roots)
    if isinstance(reached, Link) and ("tools", call.get("tool")) in reached.missing:
        reason = f"{callee.provider_id} does not have that tool in this folder"
        return ruling("REJECTED", "tool_missing", reason)
    return reached


async def _objection(gateway: Gateway, ask: Ask, target: Target) -> Ruling | None:
    """What the policy has against a request, beyond its allowlist."""
    callee = target.callee
    if target.catalog is None or (callee and target.callee_catalog is None):
        reason = "the pinned descriptors were redacted; the owner must pin them again"
        return ruling("POLICY_BLOCKED", "provider_not_ready", reason)
    if ask.kind == "SUGGEST_TOOL_REQUEST" and isinstance(ask.call.get("provider"), str):
        if callee is None:
            reason = "there is no such provider that this host may reach"
            return ruling("POLICY_BLOCKED", "tool_not_allowed", reason, blames=True)
    elif ask.kind == "CONTROLLED_TEST" and (why := await asyncio.to_thread(sandbox.unavailable)):
        return ruling("POLICY_BLOCKED", "no_sandbox", f"there is no sandbox: {why}")
    return None


def _record(
    gateway: Gateway, prepared: _Prepared, transaction: Transaction
) -> tuple[Delegation, bool]:
    """The request, its verdict and the start of its action are one commit."""
    ask, inspected, state = prepared.ask, prepared.inspected, transaction.state
    transaction.flush()  # its twin may be in this very batch
    earlier = _earlier(state, ask)
    if earlier and _is_same(state, earlier, ask):
        return earlier, False
    if ask.hook and not ask.hook.is_current(state):
        raise invalid(f"{ask.hook.hook_id} was moved or cancelled meanwhile.")
    provider = state.require(Provider, ask.provider_id)
    session = _session(transaction, ask, provider)
    requested = _requested(transaction.world, prepared, session)
    case = _case(transaction, prepared, provider, session, delegation_table.created(requested))
    judged = firewall.judge_request(
        replace(case, reuses=earlier.delegation_id) if earlier else case
    )

    content: asking.Json = {
        "body": _logged(prepared),
        "fingerprint": ask.fingerprint,
        "folder": ask.folder,
    }
    if ask.listening:
        content["listening"] = ask.listening
    transaction.append([requested], Origin(content=msgspec.json.encode(content).decode()))
    asked = state.require(Delegation, requested.delegation_id)
    transaction.append([firewall.issue_verdict(transaction.world, case, asked, "request", judged)])
    asked = state.require(Delegation, asked.delegation_id)
    if asked.held_request:
        blobs.put(transaction.db, asked.held_request, inspected.packed or inspected.held.pack())
    if asked.status == "ready" and (prepared.link or not asked.callee):
        asked = actions.begin(gateway, transaction, asked, inspected.held)
    return asked, True


def _logged(prepared: _Prepared) -> asking.Json:
    loggable, kind = prepared.inspected.loggable, prepared.ask.kind
    if loggable is None or kind == TOOL_CALL:
        return loggable or {}
    return {"payload": asking.as_sent(kind, loggable)}


def _session(transaction: Transaction, ask: Ask, provider: Provider) -> CallerSession | None:
    state = transaction.state
    if ask.session_id:
        return state.require(CallerSession, ask.session_id)
    session = sessions.current(state, provider.provider_id, ask.caller)
    if session or not provider.takes_calls:
        return session
    transaction.append(sessions.start(transaction.world, provider, state.roster()[ask.caller]))
    return sessions.current(state, provider.provider_id, ask.caller)


def _requested(world: World, prepared: _Prepared, session: CallerSession | None) -> Entry:
    ask, target, state = prepared.ask, prepared.target, world.state
    caller, delegation_id = state.roster()[ask.caller], next_id(state, "d")
    taint = ask.hook.taint(state) if ask.hook else caller.taint
    if caller.is_host:
        taint = suggestions.source(ask.provider_id, delegation_id)
    if target.callee:
        tool = target.tool if target.pin else None
    else:
        tool = host_requests.subject_of(ask.kind, ask.content, world.settings.gateway)
    facts = g.DelegationRequested(
        request_kind=ask.kind,
        provider_id=ask.provider_id,
        session_id=session.session_id if session else None,
        request_id=None if is_brokers_id(ask.request_id or "") else ask.request_id,
        callee=target.callee.provider_id if target.callee else None,
        tool=tool,
        pin=target.pin,
        descriptor_hash=(target.callee or target.provider).descriptor_hash,
        for_hook=ask.hook.hook_id if ask.hook else None,
        checkout=target.place.checkout,
        folder=target.place.folder,
        repository=target.place.repository,
        same_decision=ask.same_decision,
        method=ask.method,
        taint=taint,
        **prepared.path_arguments,
    )
    return Entry(
        facts=facts,
        sender=ask.caller,
        private=True,
        project=caller.project,
        delegation_id=delegation_id,
        caused_by=ask.hook.event_id if ask.hook else caller.tainted_event_id or None,
    )


def _case(
    transaction: Transaction,
    prepared: _Prepared,
    provider: Provider,
    session: CallerSession | None,
    asked: Delegation,
) -> Case:
    ask, found, world = prepared.ask, prepared.inspected.found, transaction.world
    callee = world.state.require(Provider, asked.callee) if asked.callee else None
    objection = prepared.objection
    is_sound = not (objection or found.broken or found.schema_fault)
    if is_sound and session and ask.kind != TOOL_CALL and ask.kind in provider.pins and not callee:
        objection = host_requests.rehearse(world, session, asked, prepared.inspected)
    case = Case(
        state=world.state,
        asked=asked,
        provider=provider,
        session=session,
        found=found,
        callee=callee,
        callee_policy=sessions.snapshot(world, callee) if callee and ask.session_id else None,
        typed_tool=prepared.target.tool,
        claimed_session=ask.claimed_session,
        claimed_hash=ask.claimed_hash,
        objection=objection,
        pinned_as=prepared.target.pinned_as,
        approved_by=ask.hook.approval(world.state, provider) if ask.hook else None,
    )
    return ruled_calls.with_rules(transaction.state, world.now, case)


async def resume(gateway: Gateway, asked: Delegation) -> None:
    """Judge a request that has waited against its provider as that is now, and start its action."""
    readers = gateway.broker.readers
    held, listening = await readers.scan(
        lambda state: (_held_request(state, asked), _listening(state, asked))
    )

    def look(state: StoredState) -> tuple[Provider, Catalog | None, asking.Place]:
        doer = state.require(Provider, asked.doer)
        if not asked.callee:
            return doer, None, asking.NOWHERE
        place = asking.place_of_waiting_call(gateway, state, asked, doer)
        return doer, gateway.catalogs.of(state, doer.catalog), place

    doer, catalog, place = await readers.lookup(look)
    link, found = None, Inspection(broken=None if held else _ERASED)
    if held and asked.was_only_released:
        labels = asked.pin.labels if asked.pin else ()
        inspected = await gateway.inspector.inspect(
            held.original, labels, poisoning=False, is_request=True
        )
        found = inspected.found
    if held and asked.callee and doer.takes_calls:
        call = asking.call_in(asked.kind, held.original)
        found = replace(found, masked=firewall.check_masks(call.get("arguments")))
        reached = place.fault or await _reach(
            gateway, doer, asked.caller, place, call, afresh=True, roots=held.original.get("roots")
        )
        if isinstance(reached, Link):
            link = reached
        else:
            found = replace(found, unreachable=reached)

    def job(transaction: Transaction) -> Delegation | None:
        now = transaction.state.require(Delegation, asked.delegation_id)
        if now.last_event_id != asked.last_event_id:
            return None
        if entries := _late_objection(transaction, now, found):
            transaction.append(entries)
        elif held and (link or not now.callee):
            return actions.begin(gateway, transaction, now, held)
        return None

    with link.in_use() if link else nullcontext():
        begun = await gateway.broker.writer.write(job)
    if held and begun and begun.status == "running":
        actions.Action(gateway, begun, held, link, catalog, listening).start(has_waited=True)


def _late_objection(transaction: Transaction, asked: Delegation, found: Inspection) -> list[Entry]:
    transaction.flush()  # the text of a rule may be in this very batch
    world, state = transaction.world, transaction.state
    # After a restart the timer may lag, and an old approval must not beat it.
    if world.now >= state.require(Timer, (DELEGATION_TIMER, asked.delegation_id)).due_at:
        return [delegations.too_late(state, asked)]
    provider, doer = state.require(Provider, asked.provider_id), state.require(Provider, asked.doer)
    case = Case(
        state=state,
        asked=asked,
        provider=provider,
        callee=doer,
        callee_policy=sessions.snapshot(world, doer) if doer != provider else None,
        session=state.require(CallerSession, asked.session_id),
        found=found,
    )
    objection = firewall.judge_again(ruled_calls.with_rules(state, world.now, case))
    return [firewall.issue_verdict(world, case, asked, "request", objection)] if objection else []


def _held_request(state: StoredState, asked: Delegation) -> Held | None:
    if asked.held_request:
        return evidence.held(state, asked.held_request)
    content = log.require(state.db, asked.event_id).content
    return Held(msgspec.json.decode(content)["body"]) if content else None


def _listening(state: StoredState, asked: Delegation) -> Listening | None:
    content = log.require(state.db, asked.event_id).content
    said = msgspec.json.decode(content).get("listening") if content else None
    return msgspec.convert(said, Listening) if said else None
