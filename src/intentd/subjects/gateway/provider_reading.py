"""Showing providers. Only the owner is shown text that is not pinned."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from intentd.kernel import presenting
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.mcp_wire.client import UpstreamError
from intentd.protocol import gateway_views as views
from intentd.protocol.gateway import PIN_NAMES, ProviderQuery
from intentd.protocol.gateway_facts import Pin
from intentd.protocol.views import Page
from intentd.subjects.approvals.records import Approval
from intentd.subjects.gateway import features, proposals, reads
from intentd.subjects.gateway.descriptors import WHOLE, Catalog, endpoint_of
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.records import Provider
from intentd.subjects.gateway.rules import grants, provider_table
from intentd.subjects.gateway.rules import sign_in as sign_in_rules
from intentd.subjects.standing_rules.records import StandingRule

# The topic of the commits that can change what a provider has pinned.
PINS = "pins"


def _entry(
    name: str,
    pin: Pin | None,
    descriptor: dict[str, Any],
    warnings: Iterable[str],
    proposed_effect: str,
    proposed_labels: tuple[str, ...],
) -> views.Tool:
    return views.Tool(
        name=name,
        pinned=pin is not None,
        effect=pin.effect if pin else None,
        sensitivity=pin.sensitivity if pin else None,
        labels=pin.labels if pin else (),
        proposed_effect=proposed_effect,
        proposed_labels=proposed_labels,
        descriptor=descriptor,
        warnings=tuple(warnings),
    )


def _tools(
    provider: Provider, catalog: Catalog | None, *, pinned: bool, is_remote: bool
) -> list[views.Tool]:
    is_host = provider.kind == "host"
    return [
        _entry(
            name,
            pin,
            descriptor,
            catalog.warnings.get(name, ()),
            provider_table.pin_of_kind(name).effect if is_host else proposals.effect(descriptor),
            () if is_host else proposals.labels(descriptor, is_remote=is_remote),
        )
        for name, descriptor in (catalog.tools.items() if catalog else ())
        if catalog and bool(pin := provider.pins.get(name)) == pinned
    ]


def _features(
    provider: Provider, catalog: Catalog | None, *, pinned: bool, is_remote: bool
) -> tuple[views.Tool, ...]:
    return tuple(
        _entry(
            name,
            pin,
            descriptor,
            catalog.warnings.get(PIN_NAMES[name], ()),
            "READ_ONLY",
            proposals.labels_of_feature(name, catalog.tools, is_remote=is_remote),
        )
        for name, descriptor in (catalog.features.items() if catalog else ())
        if catalog and bool(pin := provider.pins.get(PIN_NAMES[name])) == pinned
    )


def _grant(made: StandingRule) -> views.Grant:
    return views.Grant(
        tool=grants.tool_of(made),
        scope=made.scope or ("everywhere" if made.everywhere else f"project:{made.project or ''}"),
        repository=made.repository,
        granted_by=made.made_by,
        approval_id=made.approval_id,
        event_id=made.event_id,
        rule_id=made.rule_id,
    )


def _present(
    gateway: Gateway, state: StoredState, reader: Participant, provider: Provider
) -> views.Provider:
    pinned = gateway.catalogs.of(state, provider.catalog)
    is_remote = gateway.launches.is_remote(provider)
    shown = views.Provider(
        provider_id=provider.provider_id,
        kind=provider.kind,
        state=provider.state,
        tier=provider.tier,
        descriptor_hash=provider.descriptor_hash,
        reason=provider.reason,
        project=provider.project,
        reach=provider.reach,
        broker=provider.broker,
        instructions=pinned.instructions if pinned else None,
        tools=_tools(provider, pinned, pinned=True, is_remote=is_remote),
        features=_features(provider, pinned, pinned=True, is_remote=is_remote),
        approval_id=provider.approval_id if provider.state == "QUARANTINED" else None,
        event_id=provider.event_id,
    )
    if not reader.is_owner:  # a list of resources may be private, and so takes a request
        bare = (replace(each, descriptor=None) for each in shown.features)
        return replace(shown, features=tuple(bare))
    found = gateway.catalogs.of(state, provider.found)
    quarantine = {}
    if shown.approval_id:
        quarantine = presenting.content(state, state.require(Approval, shown.approval_id).event_id)
    return replace(
        shown,
        instructions=shown.instructions if pinned else found.instructions if found else None,
        tools=shown.tools + _tools(provider, found, pinned=False, is_remote=is_remote),
        features=shown.features + _features(provider, found, pinned=False, is_remote=is_remote),
        found_hash=provider.found_hash,
        diff=quarantine.get("diff"),
        warnings=tuple(
            quarantine.get("warnings") or (found.warnings.get(WHOLE, ()) if found else ())
        ),
        grants=tuple(map(_grant, grants.allowing(state, provider.provider_id))),
        said=presenting.content(state, provider.last_event_id).get("said"),
    )


def _sees(reader: Participant, provider: Provider) -> bool:
    if reader.confined_to:  # a provider is outside every project's wall
        return False
    return reader.is_owner or provider.kind == "mcp" or reader.project == provider.project


async def get(gateway: Gateway, reader: Participant, provider_id: str) -> views.Provider:
    def look(state: StoredState) -> tuple[Provider, views.Provider]:
        provider = provider_table.named(state, provider_id)
        if not _sees(reader, provider):
            raise provider_table.unknown(provider_id, [])
        return provider, _present(gateway, state, reader, provider)

    provider, shown = await gateway.broker.readers.scan(look)
    with suppress(UpstreamError):
        if reader.is_owner and (saved := gateway.launches.find(provider)):
            words = saved.without_credentials(endpoint_of(saved.launch))
            endpoint = await gateway.inspector.without_secrets(words)
            shown = replace(shown, endpoint=endpoint)
            if url := saved.launch.url:
                held = gateway.launches.sign_ins.of(provider_id, url).credentials
                is_needed = held.demand and provider.state != "READY"
                sign_in = "needed" if is_needed else "signed_in" if held.tokens else None
                shown = replace(shown, sign_in=sign_in)
    return shown


def _in_brief(
    gateway: Gateway, state: StoredState, reader: Participant, provider: Provider
) -> views.Provider:
    shown = _present(gateway, state, reader, provider)
    return replace(
        shown,
        tools=[replace(tool, descriptor=None) for tool in shown.tools],
        features=tuple(replace(each, descriptor=None) for each in shown.features),
    )


async def listing(
    gateway: Gateway, reader: Participant, query: ProviderQuery
) -> Page[views.Provider]:
    def look(state: StoredState) -> Page[views.Provider]:
        found = (each for each in reads.providers(state.db, query) if _sees(reader, each))
        return presenting.page(found, query.limit, partial(_in_brief, gateway, state, reader))

    return await gateway.broker.readers.scan(look)


def pinned_tools(gateway: Gateway, provider_id: str, state: StoredState) -> views.Pinned:
    """What `intentd gate` serves to a model in place of the provider's own list."""
    provider = provider_table.named(state, provider_id)
    if provider.kind != "mcp":
        raise provider_table.unknown(provider_id, [])
    is_gone = provider.state == "REMOVED"
    catalog = None if is_gone else gateway.catalogs.of(state, provider.catalog)
    offered = catalog.tools if catalog else {}
    needs_owner = provider.unserved_tool or sign_in_rules.has_lapsed(provider)
    unserved = provider.reason if needs_owner else None
    covered = catalog.only(list(provider.pins)) if catalog else {}
    has_handshake = catalog is not None and "stateless" not in catalog.serves
    return views.Pinned(
        features=provider.features,
        capabilities=features.declared_by_gate(catalog, provider.features) if catalog else {},
        prompts=list(covered.get("prompts", {}).values()),
        resource_templates=list(covered.get("templates", {}).values()),
        needs_roots_first=has_handshake and "roots" in provider.features,
        pinned_event_id=provider.pinned_event_id,
        provider_id=provider_id,
        state=provider.state,
        descriptor_hash=provider.descriptor_hash if catalog else None,
        instructions=catalog.instructions if catalog else None,
        tools=[descriptor for name, descriptor in offered.items() if name in provider.pins],
        unserved="its tier is BLOCKED" if provider.tier == "BLOCKED" else unserved,
        borrowed_variables=gateway.launches.borrowed(provider),
        quiet_seconds=gateway.launches.quiet_seconds(provider),
    )
