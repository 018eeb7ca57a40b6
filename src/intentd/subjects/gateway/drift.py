"""Reading what a provider offers, comparing that with its pin, and recording drift and health."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State
from intentd.mcp_wire.client import UpstreamError
from intentd.mcp_wire.client.wire import SIGN_IN, SessionExpired
from intentd.protocol.decoding import validate
from intentd.protocol.gateway import PIN_NAMES, HostDescriptor
from intentd.protocol.gateway_facts import ProviderDiscovered, ProviderPinned
from intentd.protocol.problems import Refusal, invalid
from intentd.scanning.schemas import Schema
from intentd.store import log
from intentd.store.entries import Entry
from intentd.store.errors import StoreError
from intentd.store.log import Origin
from intentd.subjects.gateway import descriptors, features, host_requests, sameness
from intentd.subjects.gateway.connections import Link
from intentd.subjects.gateway.descriptors import WHOLE, Catalog, survey
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.records import Provider
from intentd.subjects.gateway.rules import provider_table, sign_in
from intentd.subjects.gateway.rules.firewall import Ruling, failed_check, ruling

T = TypeVar("T")
Json = dict[str, Any]


class Found(NamedTuple):
    """`raw` is what is hashed, and `catalog` what is kept of it."""

    raw: Json
    hash: str
    catalog: Catalog


def _surveyed(raw: Json) -> Found:
    return Found(raw, descriptors.found_hash(raw), survey(raw))


async def discover(gateway: Gateway, provider: Provider, offered: tuple[str, ...]) -> Found:
    """All that it has for a client with the features `offered`, in its own folder."""
    saved = gateway.launches.require(provider)
    folder = Path(saved.folder)
    upstream = await gateway.connections.open(
        provider.provider_id, saved, folder, offered, roots=[{"uri": folder.absolute().as_uri()}]
    )
    try:
        tools, instructions = await upstream.describe(provider.pins)
        rest = await features.everything(upstream)
    finally:
        await upstream.close()
    known = await gateway.catalog(provider.found)

    def check() -> Found:
        raw = descriptors.catalog_of(saved.logged_endpoint, tools, instructions) | rest
        return _surveyed(sameness.respelt(raw, known.descriptors) if known else raw)

    try:
        return await gateway.inspector.run(check)
    except UpstreamError:
        raise
    except Exception:
        detail = "The provider's descriptors could not be checked."
        raise UpstreamError("discovery_failed", detail, False) from None


async def read_declaration(gateway: Gateway, descriptor: Json) -> Found:
    declared = validate(descriptor, HostDescriptor, at=".descriptor")

    def check() -> Found:
        for kind, schema in declared.kinds.items():
            try:
                Schema(schema)
            except ValueError as error:
                raise invalid(f"In the descriptor of {kind}, {error}.") from None
        return Found(descriptor, descriptors.descriptor_hash(descriptor), survey(descriptor))

    return await check_descriptors(gateway, check)


async def check_descriptors(gateway: Gateway, check: Callable[[], T]) -> T:
    """A check on descriptors that raises or runs out of time is a refusal."""
    try:
        return await gateway.inspector.run(check)
    except Refusal:
        raise
    except Exception:
        raise invalid("The descriptor could not be checked.", "Make it simpler.") from None


def record_found(transaction: Transaction, provider_id: str, found: Found) -> Provider:
    """Descriptors that the log already has are not stored again."""
    state = transaction.state
    provider = state.require(Provider, provider_id)
    transaction.flush()
    is_known = provider.found_hash == found.hash and provider.state != "DISCOVERING"
    if not (is_known and provider.found and log.require(state.db, provider.found).content):
        facts = ProviderDiscovered(provider_id=provider_id, found_hash=found.hash)
        content = found.catalog.to_content(tools=len(found.catalog.tools))
        transaction.append([provider_table.about(provider, facts)], Origin(content=content))
    return state.require(Provider, provider_id)


COMPARE_EVERY = timedelta(seconds=55)
_LONGEST_DIFF = 64 * 1024


def link_for(gateway: Gateway, provider: Provider, caller: str, folder: Path | None) -> Link:
    saved = gateway.launches.require(provider, caller)
    now = gateway.broker.clock.now()
    return gateway.connections.link(provider, caller, saved, folder or Path(saved.folder), now)


def is_due(gateway: Gateway, link: Link, provider: Provider) -> bool:
    return (
        link.compared_at is None
        or link.pin != provider.pinned_event_id
        or link.changes != link.changes_compared
        or (provider.state == "DEGRADED" and not provider.unserved_tool and not link.calls)
        or abs(gateway.broker.clock.now() - link.compared_at) >= COMPARE_EVERY
    )


async def reach(
    gateway: Gateway,
    provider: Provider,
    caller: str,
    folder: Path | None,
    *,
    afresh: bool,
    roots: list[Json] | None = None,
) -> Link | Ruling:
    """A connection whose descriptors are the pinned ones, or why there is none.

    The caller puts it `in_use` before it next awaits anything, or it may be closed as unneeded.
    """
    while True:
        try:
            link = link_for(gateway, provider, caller, folder)
        except UpstreamError as error:
            return await failed(gateway, provider, error)
        if link.upstream is None and roots is not None:
            link.roots = roots
        if link.is_open and not (afresh or link.turn.locked() or is_due(gateway, link, provider)):
            return link
        if objection := await compare(gateway, provider, link, afresh=afresh):
            return objection
        if link.compared_at:
            return link


async def compare(
    gateway: Gateway, provider: Provider, link: Link, *, afresh: bool
) -> Ruling | None:
    """If this returns None, the link either has its `compared_at` or has been retired."""
    with link.in_use():
        async with link.turn:
            if link.is_retired or (link.upstream and link.upstream.closed):
                link.retire()
                return None
            if not (afresh or is_due(gateway, link, provider)):
                return None
            try:
                return await _compare(gateway, provider, link)
            except StoreError:
                raise
            except Exception as error:
                return failed_check(error)


async def _compare(gateway: Gateway, provider: Provider, link: Link) -> Ruling | None:
    """A process that has hung, or that is older than the pin, is retired in favour of a new one."""
    is_old, link.compared_at = link.upstream is not None, None
    now = gateway.broker.clock.now()
    try:
        upstream = await gateway.connections.connect(link)
        changes = link.changes
        tools, instructions = await upstream.describe(provider.pins)
        rest = await features.listed(upstream, provider.features)
        pinned = await gateway.catalog(provider.catalog)

        def check() -> Compared:
            allowed = [each for each in tools if _name(each) in provider.pins]
            live = descriptors.catalog_of(link.saved.logged_endpoint, allowed, instructions)
            return compared(provider, pinned, live | rest)

        live, live_hash, missing = await gateway.inspector.run(check)
    except UpstreamError as error:
        if link.calls and not (error.need or isinstance(error, SessionExpired)):
            # Many servers answer nothing else during a call.
            return ruling("REJECTED", error.code, sentence(error))
        link.retire()
        return None if is_old else await failed(gateway, provider, error)
    if missing and await _is_missing_only_here(gateway, provider, link, pinned, missing):
        link.missing = missing
    elif live_hash == provider.descriptor_hash:
        link.missing = frozenset()
    else:
        if is_old and link.pin < provider.pinned_event_id:
            link.retire()
            return None
        await quarantine(gateway, provider, live, live_hash)
        reason = f"the descriptors of {provider.provider_id} are not the pinned ones"
        return ruling("PROVIDER_DRIFTED", "descriptor_changed", reason)
    if provider.state == "DEGRADED":
        await _record_health(
            gateway, provider, lambda _, now: provider_table.health(now, None), Origin()
        )
    link.compared_at, link.pin, link.changes_compared = now, provider.pinned_event_id, changes
    return None


class Compared(NamedTuple):
    """`live` is what the pin would cover now. `missing` is set if nothing else has changed."""

    live: Json
    hash: str
    missing: frozenset[tuple[str, str]] = frozenset()


def compared(provider: Provider, pinned: Catalog | None, offered: Json) -> Compared:
    """What a server has added since the pin is left out, and stays hidden."""
    live = descriptors.narrowed(offered, provider.pins)
    if pinned is None:
        return Compared(live, descriptors.descriptor_hash(live))
    known = pinned.only(list(provider.pins))
    for part in descriptors.PARTS.values():
        listed = live.pop(part, {})
        if kept := {name: listed[name] for name in known.get(part, ()) if name in listed}:
            live[part] = kept
    live = sameness.without_execution(live, known)
    if (live_hash := descriptors.descriptor_hash(live)) == provider.descriptor_hash:
        return Compared(live, live_hash)
    live = sameness.respelt(live, known)
    parts = [part for part in ("tools", *descriptors.PARTS.values()) if part in known]
    missing = {(part, n) for part in parts for n in known[part].keys() - live.get(part, {}).keys()}
    filled = live | {part: known[part] | live.get(part, {}) for part in parts}
    only_lacks = missing and descriptors.descriptor_hash(filled) == provider.descriptor_hash
    return Compared(
        live, descriptors.descriptor_hash(live), frozenset(missing if only_lacks else ())
    )


async def _is_missing_only_here(
    gateway: Gateway,
    provider: Provider,
    link: Link,
    pinned: Catalog | None,
    missing: frozenset[tuple[str, str]],
) -> bool:
    """A server may leave out a tool in a folder where it is of no use, as outside git."""
    if not link.saved.launch.command or link.folder == Path(link.saved.folder):
        return False
    if missing <= link.missing and link.pin == provider.pinned_event_id:
        return True
    if not Path(link.saved.folder).is_dir():
        return True  # nothing can be called that is not pinned, so nothing is at stake
    try:
        at_home = await discover(gateway, provider, provider.features)
    except UpstreamError:
        return False
    return compared(provider, pinned, at_home.raw).hash == provider.descriptor_hash


def _name(tool: Any) -> str | None:
    name = tool.get("name") if isinstance(tool, dict) else None
    return name if isinstance(name, str) else None


def sentence(error: UpstreamError) -> str:
    return error.detail[:1].lower() + error.detail[1:].removesuffix(".")


async def said_without_secrets(
    gateway: Gateway, provider: Provider, error: UpstreamError
) -> str | None:
    words = ""
    with suppress(UpstreamError):  # a server that fails often prints how it was started
        saved = gateway.launches.require(provider)
        words = saved.without_credentials(error.said)
        if url := saved.launch.url:
            held = gateway.launches.sign_ins.of(provider.provider_id, url).credentials
            words = held.masked(words)
    return await gateway.inspector.without_secrets(words) if words else None


async def last_words(gateway: Gateway, provider: Provider, error: UpstreamError) -> Origin:
    """What the provider last said is often the cause, and the owner needs it."""
    said = await said_without_secrets(gateway, provider, error)
    return host_requests.with_body(said=said) if said else Origin()


async def failed(
    gateway: Gateway, provider: Provider, error: UpstreamError, tool: str | None = None
) -> Ruling:
    """`tool` is given if it failed in a call."""
    reason, origin = sentence(error), await last_words(gateway, provider, error)

    def rule(state: State, now: Provider) -> list[Entry]:
        if error.need == SIGN_IN:
            return sign_in.lapse(state, now, tool)
        return provider_table.health(now, reason)

    await _record_health(gateway, provider, rule, origin)
    return ruling("REJECTED", error.code, reason)


async def after_call(gateway: Gateway, link: Link, tool: str | None) -> None:
    """Record that a server has asked for what is not pinned, or has done without."""
    need = link.upstream.need if link.upstream else None

    def rule(provider: Provider) -> list[Entry]:
        return (
            provider_table.unserved(provider, need, tool)
            if need
            else provider_table.served(provider, tool)
        )

    with suppress(StoreError):
        provider = await gateway.broker.readers.lookup(
            lambda state: state.require(Provider, link.provider_id)
        )
        if rule(provider):
            await _record_health(gateway, provider, lambda _, now: rule(now), Origin())


async def _record_health(
    gateway: Gateway,
    provider: Provider,
    rule: Callable[[State, Provider], list[Entry]],
    origin: Origin,
) -> None:
    def job(transaction: Transaction) -> None:
        now = transaction.state.require(Provider, provider.provider_id)
        if now.event_id == provider.event_id and (entries := rule(transaction.state, now)):
            transaction.append(entries, origin)

    await gateway.broker.writer.write(job)


async def quarantine(gateway: Gateway, provider: Provider, live: Json, live_hash: str) -> None:
    """`live` is what the pin would cover now. Approving the quarantine pins that."""
    pinned = await gateway.catalog(provider.catalog)
    before = pinned.only(list(provider.pins)) if pinned else {}
    found = await gateway.inspector.run(lambda: survey(live))
    diff = await asyncio.to_thread(descriptors.diff, before, found.descriptors)
    if len(diff) > _LONGEST_DIFF:
        diff = f"{diff[:_LONGEST_DIFF]}\n[{len(diff) - _LONGEST_DIFF:,} more characters]"
    warnings = [
        f"{tool}: {warning}" if tool != WHOLE else warning
        for tool, each in found.warnings.items()
        for warning in each
    ]
    reason = _what_changed(Catalog(before, {}) if before else None, found, provider)
    if pinned:
        uncovered = pinned.descriptors.keys() & {"serves", "resources"}
        found.descriptors |= {part: pinned.descriptors[part] for part in uncovered}
    content = found.to_content(diff=diff, warnings=warnings)

    def job(transaction: Transaction) -> None:
        now = transaction.state.require(Provider, provider.provider_id)
        known = now.proposal and (now.cause != "drift" or now.proposal.descriptor_hash == live_hash)
        repinned = now.pinned_event_id != provider.pinned_event_id
        if known or repinned or not provider_table.allows(now, "quarantine"):
            return
        still_there = (*found.tools, *PIN_NAMES.values())
        proposal = ProviderPinned(
            provider_id=now.provider_id,
            descriptor_hash=live_hash,
            pins={name: pin for name, pin in now.pins.items() if name in still_there},
            catalog=transaction.next_event_id,
        )
        entries = provider_table.quarantine(transaction.state, now, "drift", reason, proposal)
        transaction.append(entries, Origin(content=content))

    await gateway.broker.writer.write(job)


def _what_changed(before: Catalog | None, after: Catalog, provider: Provider) -> str:
    """Only pinned names are used, since agents read this."""
    if before is None:
        return "its descriptors changed"
    old, new = before.tools, after.tools
    changed = [name for name in provider.pins if old.get(name) != new.get(name)]
    if changed:
        others = f" and {len(changed) - 3} more" if len(changed) > 3 else ""
        return f"the descriptor of {', '.join(changed[:3])}{others} changed"
    for part in descriptors.PARTS.values():
        if before.part(part) != after.part(part):
            return f"its {part} changed"
    if before.instructions != after.instructions:
        return "its instructions changed"
    if before.descriptors.get("endpoint") != after.descriptors.get("endpoint"):
        return "its command or URL changed"
    return "its descriptors changed"
