"""The provider state machine, and how events change a provider."""

from datetime import timedelta
from itertools import chain
from typing import Any

from msgspec.structs import replace

from intentd.kernel.records import Participant
from intentd.kernel.rights import SEES
from intentd.kernel.rules import Rules
from intentd.kernel.world import MutableState, State
from intentd.protocol import gateway_facts as g
from intentd.protocol.facts import Facts
from intentd.protocol.gateway import ProviderState
from intentd.protocol.names import nearest
from intentd.protocol.problems import Refusal
from intentd.store.entries import Entry
from intentd.subjects.gateway.records import Provider

rules = Rules()


PROVIDER_MOVES = (g.ProviderMoved, g.TierChanged, g.ProviderQuarantined)


_VIOLATIONS_COUNT_FOR = timedelta(hours=1)

_IN_SERVICE: dict[str, tuple[ProviderState, ...]] = {
    "pin": ("READY",),
    "quarantine": ("QUARANTINED",),
    "disable": ("DISABLED",),
    "remove": ("REMOVED",),
}

# state -> move -> where it may lead. A missing entry is a refusal.
TRANSITIONS: dict[ProviderState, dict[str, tuple[ProviderState, ...]]] = {
    "REGISTERED": {
        "discover": ("DISCOVERING",),
        "pin": ("READY",),
        "disable": ("DISABLED",),
        "remove": ("REMOVED",),
    },
    "DISCOVERING": {"end_discovery": ("REGISTERED",), "remove": ("REMOVED",)},
    "READY": _IN_SERVICE | {"fail": ("DEGRADED",)},
    "DEGRADED": _IN_SERVICE | {"recover": ("READY",)},
    "DISABLED": {
        "enable": ("READY", "REGISTERED"),
        "pin": ("READY",),
        "quarantine": ("QUARANTINED",),
        "remove": ("REMOVED",),
    },
    "QUARANTINED": {"pin": ("READY",), "quarantine": ("QUARANTINED",), "remove": ("REMOVED",)},
    "REMOVED": {},
}


def named(state: State, provider_id: str) -> Provider:
    if provider := state.get(Provider, provider_id):
        return provider
    known = [each.provider_id for each in state.find(Provider) if each.state != "REMOVED"]
    raise unknown(provider_id, known)


def unknown(provider_id: str, known: list[str]) -> Refusal:
    near = nearest(provider_id, known)
    hint = f"Did you mean `{near}`?" if near else "List the providers, and choose from them."
    return Refusal("not_found", f"There is no provider {provider_id}.", hint)


def require_unconfined(caller: Participant, provider_id: str) -> None:
    """Providers act with the owner's rights in any project, so the confined have none."""
    if caller.confined_to:
        raise unknown(provider_id[:200], [])


def allows(provider: Provider, move: str) -> bool:
    return move in TRANSITIONS[provider.state]


def require_move(provider: Provider, move: str) -> None:
    if not allows(provider, move):
        possible = [each for each in TRANSITIONS[provider.state] if each in _OWNERS_MOVES]
        raise Refusal(
            "wrong_state",
            f"{provider.provider_id} is {provider.state}, so you cannot {move} it.",
            f"You can {' or '.join(possible)} it." if possible else "Add it again.",
        )


_OWNERS_MOVES = ("pin", "enable", "disable", "remove")


def about(provider: Provider, facts: Facts, **fields: Any) -> Entry:
    """A provider's events are one chain of causes, and only the owner reads them."""
    fields.setdefault("caused_by", provider.last_event_id)
    return Entry(facts=facts, private=True, project=provider.project, **fields)


@rules.evolve(g.ProviderRegistered)
def _on_registered(state: MutableState, entry: Entry, facts: g.ProviderRegistered) -> None:
    state.put(
        Provider(
            provider_id=facts.provider_id,
            event_id=entry.event_id,
            last_event_id=entry.event_id,
            kind=facts.provider_kind,
            tier=facts.tier,
            broker=facts.broker,
            project=entry.project,
            reach=facts.reach,
        )
    )


@rules.evolve(
    g.ProviderMoved,
    g.ProviderDiscovered,
    g.ProviderPinned,
    g.TierChanged,
    g.ProviderQuarantined,
    g.HostTokenIssued,
    g.GrantsRevoked,
)
def _on_change(state: MutableState, entry: Entry, facts: Any) -> None:
    provider = replace(state.require(Provider, facts.provider_id), last_event_id=entry.event_id)
    after = _changed(provider, entry)
    assert after.state in chain([provider.state], *TRANSITIONS[provider.state].values())
    state.put(after)


@rules.evolve(g.VerdictIssued)
def _on_verdict(state: MutableState, entry: Entry, facts: g.VerdictIssued) -> None:
    if facts.violator:
        provider = state.require(Provider, facts.violator)
        recent = [at for at in provider.violations if entry.at - at < _VIOLATIONS_COUNT_FOR]
        state.put(replace(provider, violations=(*recent, entry.at)))


def _changed(provider: Provider, entry: Entry) -> Provider:
    facts = entry.facts
    if isinstance(facts, g.ProviderMoved):
        return replace(
            provider, state=facts.state, reason=facts.reason, unserved_tool=facts.unserved_tool
        )
    if isinstance(facts, g.TierChanged):
        return replace(provider, tier=facts.tier)
    if isinstance(facts, g.ProviderDiscovered):
        if provider.state in ("DISCOVERING", "REGISTERED"):
            provider = replace(provider, state="REGISTERED", reason=None)
        return replace(provider, found_hash=facts.found_hash, found=entry.event_id)
    if isinstance(facts, g.ProviderQuarantined):
        return replace(
            provider,
            state="QUARANTINED",
            reason=facts.reason,
            unserved_tool=None,
            cause=facts.cause,
            proposal=facts.proposal,
            approval_id=entry.approval_id,
        )
    if isinstance(facts, g.ProviderPinned):
        return replace(
            provider,
            state="READY",
            reason=None,
            unserved_tool=None,
            descriptor_hash=facts.descriptor_hash,
            pins=facts.pins,
            pinned_event_id=entry.event_id,
            catalog=facts.catalog,
            cause=None,
            proposal=None,
            violations=(),
        )
    return provider


# A provider acts with the owner's rights, which no project bounds.
SEES[Provider] = lambda state, reader, provider: not reader.confined_to
