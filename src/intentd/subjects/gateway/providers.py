"""What the owner does with providers: add, discover, pin, change and remove."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import asdict

from intentd.kernel.records import Participant
from intentd.kernel.rights import require_owner
from intentd.kernel.submit import submit
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State
from intentd.mcp_wire.client import UpstreamError
from intentd.protocol import gateway_facts as g
from intentd.protocol import gateway_views as views
from intentd.protocol.gateway import PIN_NAMES, NewProvider, Pinning, ProviderChange
from intentd.protocol.names import nearest
from intentd.protocol.problems import Refusal, invalid
from intentd.store import tokens
from intentd.store.entries import Entry
from intentd.subjects.gateway import descriptors, drift, features, provider_reading, sameness
from intentd.subjects.gateway.descriptors import WHOLE, Catalog
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.records import Provider
from intentd.subjects.gateway.rules import provider_table, sign_in

_MANAGE = "manage providers"
_CHOOSE = "Choose from those that it lists. Some come only with a feature, such as roots."


async def apply(
    gateway: Gateway,
    caller: Participant,
    provider_id: str,
    rule: Callable[[State, Provider], list[Entry]],
    cost: int = 1,
) -> Provider:
    """A command that takes several commits has a `cost` only in its first."""

    def job(transaction: Transaction) -> Provider:
        state = transaction.state
        if entries := rule(state, provider_table.named(state, provider_id)):
            transaction.append(entries)
        return state.require(Provider, provider_id)

    return await submit(gateway.broker, caller, _MANAGE, job, cost=cost)


def _replace_token(transaction: Transaction, provider_id: str, token: str | None) -> None:
    tokens.revoke_all(transaction.db, tokens.HOST_HOLDER + provider_id)
    if token:
        tokens.add(transaction.db, token, tokens.HOST_HOLDER + provider_id)


async def _with_token(
    gateway: Gateway, owner: Participant, provider_id: str, token: str | None
) -> views.ProviderWithToken:
    shown = await provider_reading.get(gateway, owner, provider_id)
    return views.ProviderWithToken(**asdict(shown), token=token)


async def add(
    gateway: Gateway, caller: Participant, wanted: NewProvider
) -> views.ProviderWithToken:
    require_owner(caller, _MANAGE)  # before the checks, whose refusals are for the owner too
    name = wanted.provider_id
    token = tokens.mint() if provider_table.kind_of(wanted) == "host" else None
    declared = None
    if wanted.descriptor is not None:
        declared = await drift.read_declaration(gateway, wanted.descriptor)

    def job(transaction: Transaction) -> int:
        registered = transaction.append(
            provider_table.register(transaction.state, wanted, gateway.name)
        )
        _replace_token(transaction, name, token)
        if declared:
            drift.record_found(transaction, name, declared)
        return registered.event_id

    registered = await submit(gateway.broker, caller, _MANAGE, job)
    await asyncio.to_thread(gateway.launches.save, wanted, registered)
    if token is None and wanted.tier != "BLOCKED":
        with suppress(Refusal):  # its `reason` says what went wrong
            await _discover(gateway, caller, name, cost=0)
    return await _with_token(gateway, caller, name, token)


async def _discover(
    gateway: Gateway,
    caller: Participant,
    provider_id: str,
    offered: tuple[str, ...] | None = None,
    cost: int = 1,
) -> tuple[Provider, drift.Found]:
    """A pinned server is offered its pinned features, unless `offered` names others."""

    def begin(_: State, provider: Provider) -> list[Entry]:
        if provider.state == "REMOVED" or provider.tier == "BLOCKED":
            detail = f"{provider_id} is {provider.standing}, so it is not started."
            raise Refusal("wrong_state", detail, "Change that first.")
        starts = provider_table.allows(provider, "discover")
        return [provider_table.moved(provider, "DISCOVERING")] if starts else []

    provider = await apply(gateway, caller, provider_id, begin, cost)
    if offered is None:
        offered = provider.features if provider.descriptor_hash else features.OFFERED_AT_FIRST
    try:
        found = await drift.discover(gateway, provider, offered)
    except UpstreamError as error:
        raise await _discovery_failed(gateway, provider, error) from None

    def record(transaction: Transaction) -> Provider:
        if transaction.state.require(Provider, provider_id).event_id != provider.event_id:
            raise Refusal("wrong_state", f"{provider_id} was added anew.", "Try again.")
        return drift.record_found(transaction, provider_id, found)

    return await gateway.broker.writer.write(record), found


async def _discovery_failed(gateway: Gateway, provider: Provider, error: UpstreamError) -> Refusal:
    reason, origin = drift.sentence(error), await drift.last_words(gateway, provider, error)

    def job(transaction: Transaction) -> None:
        now = transaction.state.require(Provider, provider.provider_id)
        if now.event_id != provider.event_id:  # it was added anew meanwhile
            return
        if provider_table.allows(now, "end_discovery"):
            transaction.append([provider_table.moved(now, "REGISTERED", reason)], origin)
        elif entries := (
            sign_in.lapse(transaction.state, now, None)
            if error.need
            else provider_table.health(now, reason)
        ):
            transaction.append(entries, origin)

    await gateway.broker.writer.write(job)
    hint = "Look at what the provider said, mend that, and try again."
    if error.need:
        hint = f"Run `intentd provider login {provider.provider_id}`."
    return Refusal("provider_unavailable", error.detail, hint, cause=error.code)


async def named(gateway: Gateway, caller: Participant, provider_id: str) -> Provider:
    require_owner(caller, _MANAGE)
    return await gateway.broker.readers.lookup(lambda s: provider_table.named(s, provider_id))


async def discover(gateway: Gateway, caller: Participant, provider_id: str) -> views.Provider:
    if (await named(gateway, caller, provider_id)).kind == "mcp":
        provider, found = await _discover(gateway, caller, provider_id)
        pinned = await gateway.catalog(provider.catalog)
        live, live_hash, _ = drift.compared(provider, pinned, found.raw)
        if provider.descriptor_hash not in (None, live_hash):
            await drift.quarantine(gateway, provider, live, live_hash)
    return await provider_reading.get(gateway, caller, provider_id)


async def pin(
    gateway: Gateway, caller: Participant, provider_id: str, wanted: Pinning
) -> views.Provider:
    provider = await named(gateway, caller, provider_id)
    provider_table.require_move(provider, "pin")
    expected_hash = wanted.found_hash
    if provider.kind == "mcp":
        if wanted.kinds is not None or not (wanted.tools or wanted.features):
            raise invalid(
                "An MCP server is pinned with at least one of its `tools` or `features`, "
                "and no `kinds`."
            )
        for name in wanted.tools.keys() & PIN_NAMES.values():
            raise invalid(f"{name} is no tool.", "Name it among the `features`.")
        pins = {name: g.Pin(**asdict(each)) for name, each in wanted.tools.items()} | {
            PIN_NAMES[feature]: g.Pin(effect="READ_ONLY", **asdict(each))
            for feature, each in wanted.features.items()
        }
        is_as_read = wanted.found_hash == provider.found_hash
        read = await gateway.catalog(provider.found if is_as_read else None)
        provider, found = await _discover(gateway, caller, provider_id, tuple(wanted.features))
        catalog = found.catalog
        descriptor_hash = descriptors.descriptor_hash(descriptors.narrowed(found.raw, pins))
        # With other features, a server may list other tools. Those that are pinned must be as read.
        if read and _covers_the_same(read, catalog, list(pins)):
            expected_hash = found.hash
    else:
        catalog, descriptor_hash = await _declaration(gateway, provider)
        if wanted.tools or wanted.features or wanted.kinds == ():
            raise invalid("A host is pinned with at least one of its `kinds`, and no `tools`.")
        pins = {kind: provider_table.pin_of_kind(kind) for kind in wanted.kinds or catalog.tools}
    _require_offered(provider_id, catalog, pins)
    if not wanted.accept_warnings:
        await drift.check_descriptors(gateway, lambda: _require_unsuspected(catalog, pins))

    def rule(_: State, now: Provider) -> list[Entry]:
        if now.found != provider.found or expected_hash not in (None, now.found_hash):
            raise Refusal(
                "descriptor_changed",
                f"The descriptors of {provider_id} have changed since you read them.",
                "Read them again, then pin.",
            )
        return [provider_table.pin(now, descriptor_hash, pins)]

    await apply(gateway, caller, provider_id, rule, cost=0 if provider.kind == "mcp" else 1)
    return await provider_reading.get(gateway, caller, provider_id)


def _covers_the_same(read: Catalog, found: Catalog, names: list[str]) -> bool:
    before = read.only(names)
    now = sameness.without_execution(found.only(names), before)
    return descriptors.descriptor_hash(before) == descriptors.descriptor_hash(now)


async def _declaration(gateway: Gateway, host: Provider) -> tuple[Catalog, str]:
    catalog = await gateway.catalog(host.found)
    if catalog is None or host.found_hash is None:
        raise Refusal(
            "wrong_state",
            f"{host.provider_id} has not declared a descriptor.",
            "Let it try to open a session with one, then pin that.",
        )
    return catalog, host.found_hash


def _require_offered(provider_id: str, catalog: Catalog, pins: dict[str, g.Pin]) -> None:
    offered = [*catalog.tools, *(PIN_NAMES[feature] for feature in catalog.features)]
    for name in pins:
        if name not in offered:
            near = nearest(name, offered)
            hint = f"Did you mean `{near}`?" if near else _CHOOSE
            raise invalid(f"{provider_id} does not offer {name!r}.", hint)


def _require_unsuspected(catalog: Catalog, pins: dict[str, g.Pin]) -> None:
    warnings = catalog.warnings.get(WHOLE, []) + [
        f"{name}: {warning}"
        for name, pin in pins.items()
        for warning in catalog.warnings_of(name, instructions_ok="instructions_ok" in pin.labels)
    ]
    if warnings:
        raise Refusal(
            "descriptor_suspect",
            f"What would be pinned has warnings: {'; '.join(warnings[:5])}.",
            "Read the descriptors. If they are harmless, pin again and accept the warnings.",
        )


async def change(
    gateway: Gateway, caller: Participant, provider_id: str, wanted: ProviderChange
) -> views.Provider:
    await apply(
        gateway, caller, provider_id, lambda _, provider: provider_table.change(provider, wanted)
    )
    return await provider_reading.get(gateway, caller, provider_id)


async def remove(gateway: Gateway, caller: Participant, provider_id: str) -> views.Provider:
    def job(transaction: Transaction) -> None:
        state = transaction.state
        if entries := provider_table.remove(state, provider_table.named(state, provider_id)):
            transaction.append(entries)
        _replace_token(transaction, provider_id, None)

    await submit(gateway.broker, caller, _MANAGE, job)
    gateway.launches.erase(provider_id)
    return await provider_reading.get(gateway, caller, provider_id)


async def issue_token(
    gateway: Gateway, caller: Participant, provider_id: str
) -> views.ProviderWithToken:
    token = tokens.mint()

    def job(transaction: Transaction) -> None:
        host = provider_table.named(transaction.state, provider_id)
        if host.kind != "host" or host.state == "REMOVED":
            raise Refusal(
                "wrong_state", f"{provider_id} is not a host.", "Only a host has a token."
            )
        facts = g.HostTokenIssued(provider_id=provider_id)
        transaction.append([provider_table.about(host, facts, sender=caller.name)])
        _replace_token(transaction, provider_id, token)

    await submit(gateway.broker, caller, _MANAGE, job)
    return await _with_token(gateway, caller, provider_id, token)


async def revoke_grants(
    gateway: Gateway, caller: Participant, provider_id: str, tool: str | None
) -> views.Provider:
    facts = g.GrantsRevoked(provider_id=provider_id, tool=tool)
    await apply(
        gateway,
        caller,
        provider_id,
        lambda _, p: [provider_table.about(p, facts, sender=caller.name)],
    )
    return await provider_reading.get(gateway, caller, provider_id)
