"""Adding, pinning, changing and quarantining providers."""

from intentd.kernel.routing import known_project
from intentd.kernel.rules import Rules, Stage
from intentd.kernel.world import State, World, next_id
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol.gateway import (
    READING_KINDS,
    NewProvider,
    ProviderChange,
    ProviderKind,
    ProviderState,
)
from intentd.protocol.names import HOST_PREFIX, OWNER
from intentd.protocol.problems import Refusal, invalid
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import ApprovalSubject, Terms, Texts
from intentd.subjects.gateway.records import Provider
from intentd.subjects.gateway.rules.provider_table import about, allows, require_move
from intentd.subjects.participants import rules as participants

rules = Rules()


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
    """One that was removed, or never pinned, gives way: so a mistyped command can be corrected."""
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
    """Only a change is worth an event."""
    if failure and allows(provider, "fail"):
        return [moved(provider, "DEGRADED", failure)]
    has_recovered = not (failure or provider.unserved_tool) and allows(provider, "recover")
    return [moved(provider, "READY")] if has_recovered else []


def unserved(provider: Provider, need: str, tool: str | None) -> list[Entry]:
    """The server needs what the gateway cannot give. That does not pass, so the owner is told."""
    name = provider.provider_id
    reason = (
        f"it asks for {need}, which the gateway cannot give. If it was imported, "
        f"`intentd provider import --undo --provider {name}` puts it back in its client"
    )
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
    name="provider", described_as="a quarantine", terms=_quarantine_terms, tells_asker=False
)
