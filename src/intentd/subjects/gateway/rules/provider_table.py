"""A provider's state machine, and adding, pinning, changing and quarantining providers."""

from datetime import timedelta
from itertools import chain
from typing import Any

from msgspec.structs import replace

from intentd.kernel.records import Participant
from intentd.kernel.rights import SEES
from intentd.kernel.routing import known_project
from intentd.kernel.rules import Rules, Stage
from intentd.kernel.world import MutableState, State, World, next_id
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol.facts import Facts
from intentd.protocol.gateway import (
    READING_KINDS,
    NewProvider,
    ProviderChange,
    ProviderKind,
    ProviderState,
)
from intentd.protocol.names import HOST_PREFIX, OWNER, nearest
from intentd.protocol.problems import Refusal, invalid
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import ApprovalSubject, Terms, Texts
from intentd.subjects.gateway.records import Provider
from intentd.subjects.participants import rules as participants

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
    g.SignInChanged,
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
    if isinstance(facts, g.SignInChanged) and facts.status != "signed_out":
        return replace(provider, sign_in_item=entry.approval_id)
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


def kind_of(wanted: NewProvider) -> ProviderKind:
    if wanted.kind == "mcp":
        if (wanted.command is None) == (wanted.url is None):
            raise invalid("An mcp provider has either a `command` or a `url`.")
        if wanted.headers and wanted.command:
            raise invalid("`headers` go with a `url`; a command takes `env`.")
        if wanted.env and wanted.url:
            raise invalid("`env` goes with a `command`; a URL takes `headers`.")
        if wanted.url and not wanted.url.lower().startswith(("http://", "https://")):
            raise invalid("`url` must begin with http:// or https://.")
        if wanted.project or wanted.descriptor or wanted.reach is not None:
            raise invalid("`project`, `descriptor` and `reach` are only for a host.")
        return "mcp"
    if wanted.kind == "host":
        if wanted.command or wanted.url or wanted.env or wanted.headers:
            raise invalid("A host calls the broker, so it has no command, URL, env or headers.")
        if not (wanted.project or "").strip():
            raise invalid("A host needs the one `project` that it may work in.")
        return "host"
    reserved = "is reserved, and not supported" if wanted.kind == "a2a" else "does not exist"
    raise Refusal(
        "unsupported_provider_kind",
        f"The kind of provider `{wanted.kind}` {reserved}.",
        "Add an `mcp` tool server, or a `host` that calls the broker.",
    )


def register(state: State, wanted: NewProvider, broker: str) -> list[Entry]:
    """It replaces a provider that was removed or never pinned, so that a typo can be corrected."""
    kind, name = kind_of(wanted), wanted.provider_id
    earlier = state.get(Provider, name)
    if earlier and earlier.state != "REMOVED" and earlier.descriptor_hash:
        raise Refusal(
            "name_taken", f"There is already a provider {name}.", "Remove it, or choose a new name."
        )
    project = known_project(state, wanted.project and wanted.project.strip())
    facts = g.ProviderRegistered(
        provider_id=name, provider_kind=kind, tier=wanted.tier, broker=broker, reach=wanted.reach
    )
    entries = [Entry(facts=facts, sender=OWNER, private=True, project=project)]
    if kind == "host":
        joined = f.ParticipantRegistered(
            participant_id=HOST_PREFIX + name, participant_kind="agent", roles=(), capabilities=()
        )
        entries.append(Entry(facts=joined, sender=OWNER, project=project))
    elif (host := state.roster().get(HOST_PREFIX + name)) and not host.retired:
        entries.append(participants.retire(host))
    return entries


def moved(provider: Provider, to: ProviderState, reason: str | None = None) -> Entry:
    facts = g.ProviderMoved(provider_id=provider.provider_id, state=to, reason=reason)
    return about(provider, facts)


def health(provider: Provider, failure: str | None) -> list[Entry]:
    """An event only if the provider's health has changed."""
    if failure and allows(provider, "fail"):
        return [moved(provider, "DEGRADED", failure)]
    has_recovered = not (failure or provider.unserved_tool) and allows(provider, "recover")
    return [moved(provider, "READY")] if has_recovered else []


def unserved(provider: Provider, feature: str, tool: str | None) -> list[Entry]:
    """The server has asked for a feature that is not pinned, so the owner is told."""
    name = provider.provider_id
    reason = f"it asks for {feature}, which is not pinned. `intentd provider pin {name}` offers it"
    if not provider.takes_calls or provider.reason == reason:
        return []
    facts = g.ProviderMoved(
        provider_id=name,
        state="DEGRADED",
        reason=reason,
        unserved_tool=provider.unserved_tool or tool,
    )
    return [about(provider, facts, recipients=(OWNER,))]


def served(provider: Provider, tool: str | None) -> list[Entry]:
    """Such a server may list its tools well enough, so only a call shows that it has recovered."""
    has_recovered = tool and provider.unserved_tool == tool and allows(provider, "recover")
    return [moved(provider, "READY")] if has_recovered else []


def pin_of_kind(kind: str) -> g.Pin:
    """A suggested tool call has the effect of its tool instead."""
    return g.Pin(effect="READ_ONLY" if kind in READING_KINDS else "LOCAL_SIDE_EFFECT")


def pin(provider: Provider, descriptor_hash: str, pins: dict[str, g.Pin]) -> Entry:
    require_move(provider, "pin")
    assert provider.found
    facts = g.ProviderPinned(
        provider_id=provider.provider_id,
        descriptor_hash=descriptor_hash,
        pins=pins,
        catalog=provider.found,
    )
    return about(provider, facts, sender=OWNER)


def change(provider: Provider, wanted: ProviderChange) -> list[Entry]:
    if provider.state == "REMOVED":
        require_move(provider, "change")
    entries = []
    if wanted.tier not in (None, provider.tier):
        assert wanted.tier
        changed = g.TierChanged(provider_id=provider.provider_id, tier=wanted.tier)
        entries.append(about(provider, changed))
    if wanted.enabled is False and provider.state != "DISABLED":
        require_move(provider, "disable")
        entries.append(moved(provider, "DISABLED", "the owner disabled it"))
    elif wanted.enabled and provider.state in ("DISABLED", "QUARANTINED"):
        require_move(provider, "enable")
        entries.append(moved(provider, "READY" if provider.descriptor_hash else "REGISTERED"))
    for entry in entries:
        entry.sender = OWNER
    return entries


def remove(state: State, provider: Provider) -> list[Entry]:
    if provider.state == "REMOVED":
        return []
    entry = moved(provider, "REMOVED", "the owner removed it")
    entry.sender = OWNER
    host = state.roster()[provider.participant] if provider.kind == "host" else None
    return [entry, participants.retire(host)] if host else [entry]


def as_pinned(provider: Provider) -> g.ProviderPinned:
    assert provider.descriptor_hash and provider.catalog
    return g.ProviderPinned(
        provider_id=provider.provider_id,
        descriptor_hash=provider.descriptor_hash,
        pins=provider.pins,
        catalog=provider.catalog,
    )


def quarantine(
    state: State,
    provider: Provider,
    cause: g.QuarantineCause,
    reason: str,
    proposal: g.ProviderPinned,
) -> list[Entry]:
    """The approval does not expire, since it is the way back."""
    facts = g.ProviderQuarantined(
        provider_id=provider.provider_id,
        cause=cause,
        reason=reason,
        verdict="PROVIDER_DRIFTED" if cause == "drift" else None,
        proposal=proposal,
        opens=f.ApprovalTerms("provider", (OWNER,)),
    )
    entry = about(
        provider, facts, recipients=(OWNER,), priority="high", approval_id=next_id(state, "a")
    )
    return [entry, *_void_approval(state, provider, "its descriptors changed again")]


def _void_approval(state: State, provider: Provider, reason: str) -> list[Entry]:
    approval = state.get(Approval, provider.approval_id) if provider.approval_id else None
    return [approvals.cancel(approval, reason)] if approval and approval.status == "pending" else []


@rules.react(g.ProviderPinned, g.ProviderMoved, stage=Stage.CALL_OUT)
def settle_quarantine(world: World, entry: Entry) -> list[Entry]:
    """A new pin, or removal, leaves the quarantine's approval nothing to decide."""
    assert isinstance(entry.facts, g.ProviderPinned | g.ProviderMoved)
    provider = world.state.require(Provider, entry.facts.provider_id)
    return _void_approval(world.state, provider, f"{provider.provider_id} is {provider.state}")


@rules.react(f.ApprovalAnswered, stage=Stage.CALL_OUT)
def pin_when_approved(world: World, entry: Entry) -> list[Entry]:
    facts = entry.facts
    assert isinstance(facts, f.ApprovalAnswered)
    if facts.subject != "provider" or facts.decision != "approved":
        return []
    return [
        about(provider, provider.proposal, sender=OWNER, caused_by=entry.event_id)
        for provider in world.state.find(Provider, state="QUARANTINED")
        if provider.approval_id == entry.approval_id and provider.proposal
    ]


@rules.react(g.VerdictIssued, stage=Stage.CALL_OUT)
def quarantine_violator(world: World, entry: Entry) -> list[Entry]:
    assert isinstance(entry.facts, g.VerdictIssued)
    if entry.facts.violator is None:
        return []
    provider = world.state.require(Provider, entry.facts.violator)
    most = world.settings.gateway.tiers.of(provider.tier).violations_per_hour
    if len(provider.violations) < most or not provider.takes_calls:
        return []
    reason = f"it broke the policy {len(provider.violations)} times within an hour"
    entries = quarantine(world.state, provider, "violations", reason, as_pinned(provider))
    entries[0].caused_by = entry.event_id
    return entries


def _quarantine_terms(state: State, approval: Approval, texts: Texts) -> Terms:
    body = texts.body(approval.event_id)
    shown = ("provider_id", "cause", "reason", "verdict", "diff", "warnings")
    terms = {name: body[name] for name in shown if name in body}
    title = f"{body['provider_id']} is quarantined: {body['reason']}"
    return title, terms | {"descriptor_hash": body["proposal"]["descriptor_hash"]}


# The broker asks for it, and has no inbox.
ApprovalSubject(
    name="provider",
    described_as="a quarantine",
    announced_as="A provider is quarantined",
    terms=_quarantine_terms,
    tells_asker=False,
)
