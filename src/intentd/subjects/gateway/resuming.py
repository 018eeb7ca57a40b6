"""Acting on what was approved or released a while after it was asked, and on hooks' calls."""

from contextlib import nullcontext

import msgspec
from msgspec.structs import replace

from intentd.kernel.records import Timer
from intentd.kernel.state import StoredState
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import World
from intentd.store import log
from intentd.store.entries import Entry
from intentd.subjects.gateway import actions, admission, asking, drift, evidence, folders
from intentd.subjects.gateway.catalogs import Catalog
from intentd.subjects.gateway.connections import Link
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.inspection import Held
from intentd.subjects.gateway.records import CallerSession, Delegation, Provider
from intentd.subjects.gateway.rules import delegations, firewall, sessions, verdicts
from intentd.subjects.gateway.rules.delegation_table import DELEGATION_TIMER
from intentd.subjects.gateway.rules.firewall import Case, Inspection


async def resume(gateway: Gateway, asked: Delegation) -> None:
    """It is authorised again, against the provider as it is now."""
    readers = gateway.broker.readers
    held = await readers.scan(lambda state: _content(state, asked))

    def look(state: StoredState) -> tuple[Provider, Catalog | None, folders.Place]:
        doer = state.require(Provider, asked.doer)
        if not asked.callee:
            return doer, None, folders.NOWHERE
        place = folders.of_waiting_call(gateway, state, asked, doer)
        return doer, gateway.catalogs.of(state, doer.catalog), place

    doer, catalog, place = await readers.lookup(look)
    link, found = None, Inspection(broken=None if held else admission.ERASED)
    if held and asked.was_only_released:
        labels = asked.pin.labels if asked.pin else ()
        inspected = await gateway.inspector.inspect(
            held.original, labels, poisoning=False, is_request=True
        )
        found = inspected.found
    if held and asked.callee and doer.takes_calls:
        arguments = asking.call_in(asked.kind, held.original).get("arguments")
        found = replace(found, masked=firewall.check_masks(arguments))
        reached = place.fault or await drift.reach(
            gateway, doer, asked.caller, place.start_in, afresh=True
        )
        if isinstance(reached, Link):
            link = reached
        else:
            found = replace(found, unreachable=reached)

    def job(transaction: Transaction) -> Delegation | None:
        now = transaction.state.require(Delegation, asked.delegation_id)
        if now.last_event_id != asked.last_event_id:
            return None
        if entries := _objection(transaction.world, now, found):
            transaction.append(entries)
        elif held and (link or not now.callee):
            return actions.begin(gateway, transaction, now, held)
        return None

    with link.in_use() if link else nullcontext():
        begun = await gateway.broker.writer.write(job)
    if held and begun and begun.status == "running":
        actions.Action(gateway, begun, held, link, catalog, has_waited=True).start()


def _objection(world: World, asked: Delegation, found: Inspection) -> list[Entry]:
    state = world.state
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
    objection = firewall.judge_again(case)
    return [verdicts.issue(world, case, asked, "request", objection)] if objection else []


def _content(state: StoredState, asked: Delegation) -> Held | None:
    if asked.held_request:
        return evidence.held(state, asked.held_request)
    content = log.require(state.db, asked.event_id).content
    return Held(msgspec.json.decode(content)["body"]) if content else None
