"""Opening and ending sessions, and what a change in a provider does to them."""

from datetime import timedelta
from typing import Any

from msgspec.structs import replace

from intentd.kernel.records import Participant
from intentd.kernel.rules import Rules, Stage
from intentd.kernel.world import Liveness, MutableState, State, World, next_id, set_timer, use_id
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol.gateway import Verdict
from intentd.store.entries import Entry
from intentd.subjects.gateway.records import CallerSession, Delegation, Provider
from intentd.subjects.gateway.rules import delegations
from intentd.subjects.gateway.rules.provider_table import PROVIDER_MOVES

rules = Rules()


SESSION_TIMER = "session"
MAX_SESSIONS_OF_A_HOST = 100


def open_ones(state: State, **columns: str) -> list[CallerSession]:
    return [each for each in state.find(CallerSession, live=True, **columns) if not each.ending]


def current(state: State, provider_id: str, name: str) -> CallerSession | None:
    return next(iter(open_ones(state, principal=name, provider_id=provider_id)), None)


def snapshot(world: World, provider: Provider) -> g.Snapshot:
    policy = world.settings.gateway.tiers.of(provider.tier)
    return g.Snapshot(**{name: getattr(policy, name) for name in g.Snapshot.__struct_fields__})


def start(world: World, provider: Provider, principal: Participant) -> list[Entry]:
    """A host that never closes its sessions loses the oldest."""
    assert provider.descriptor_hash
    lifetime_seconds = world.settings.gateway.tiers.of(provider.tier).session_seconds
    facts = g.SessionOpened(
        session_id=next_id(world.state, "s"),
        provider_id=provider.provider_id,
        principal_kind="host" if principal.is_host else principal.kind,
        tier=provider.tier,
        policy=snapshot(world, provider),
        descriptor_hash=provider.descriptor_hash,
        expires_at=world.now + timedelta(seconds=lifetime_seconds),
    )
    others = open_ones(world.state, principal=principal.name, provider_id=provider.provider_id)
    crowded = others[: -(MAX_SESSIONS_OF_A_HOST - 1)]
    return [
        Entry(facts=facts, sender=principal.name, private=True, project=principal.project),
        *(end(each, "its host has too many open sessions") for each in crowded),
    ]


def end(session: CallerSession, reason: str, ending: g.Ending = "CLOSED", **fields: Any) -> Entry:
    """Requests in hand still run their course."""
    facts = g.SessionEnded(session_id=session.session_id, ending=ending, reason=reason)
    fields.setdefault("caused_by", session.event_id)
    return Entry(facts=facts, private=True, project=session.project, **fields)


def close(state: State, session: CallerSession, by: str) -> list[Entry]:
    """Whoever closes a session no longer wants what it has not begun."""
    reason = f"{by} closed the session"
    ended = [] if session.ending else [end(session, reason, sender=by)]
    in_hand = _in_hand(state, session)
    return ended + [
        entry for each in in_hand for entry in delegations.call_off(state, each, reason)
    ]


def _in_hand(state: State, session: CallerSession) -> list[Delegation]:
    of_principal = state.find(Delegation, live=True, caller=session.principal)
    return [each for each in of_principal if each.session_id == session.session_id]


@rules.timer(SESSION_TIMER)
def expire(world: World, session_id: str, _: Liveness) -> list[Entry]:
    return [end(world.state.require(CallerSession, session_id), "its time was up")]


def end_all_of(state: State, name: str, reason: str) -> list[Entry]:
    return [end(each, reason) for each in open_ones(state, principal=name)]


@rules.react(f.TokensRevoked, g.HostTokenIssued, stage=Stage.CALL_OUT)
def close_revoked(world: World, entry: Entry) -> list[Entry]:
    facts = entry.facts
    assert isinstance(facts, f.TokensRevoked | g.HostTokenIssued)
    if isinstance(facts, g.HostTokenIssued):
        name = world.state.require(Provider, facts.provider_id).participant
    else:
        name = facts.participant_id
    sessions = world.state.find(CallerSession, live=True, principal=name)
    return [closed for each in sessions for closed in close(world.state, each, entry.sender)]


@rules.react(*PROVIDER_MOVES, g.ProviderPinned, stage=Stage.CALL_OUT)
def follow_provider(world: World, entry: Entry) -> list[Entry]:
    """Stop the waiting requests to a provider that is pinned anew or goes out of service."""
    facts, state = entry.facts, world.state
    assert isinstance(
        facts, g.ProviderMoved | g.TierChanged | g.ProviderQuarantined | g.ProviderPinned
    )
    provider = state.require(Provider, facts.provider_id)
    name, entries = provider.provider_id, []
    verdict: Verdict = "POLICY_BLOCKED"
    code = "provider_not_ready"
    if isinstance(facts, g.ProviderPinned):
        reason = f"{name} was pinned anew"
        verdict, code = "PROVIDER_DRIFTED", "pinned_anew"
    elif provider.takes_calls:
        return []
    else:
        reason = f"{name} is {provider.standing}"
        if provider.has_drifted:
            verdict, code = "PROVIDER_DRIFTED", "descriptor_changed"
        ending: g.Ending = "FAILED" if provider.cause == "violations" else "CLOSED"
        may_pause = provider.has_drifted and provider.tier != "BLOCKED"
        entries = [
            end(each, reason, ending, caused_by=entry.event_id)
            for each in open_ones(state, provider_id=name)
            if not (may_pause and each.policy.on_drift == "pause")
        ]
    for each in state.find(Delegation, live=True):
        if name not in (each.provider_id, each.callee):
            continue
        if each.status == "ready":  # its latest verdict must not be left as an acceptance
            entries.append(delegations.refusal(state, each, verdict, code, reason))
        else:
            entries += delegations.call_off(state, each, reason)
    return entries


@rules.evolve(g.SessionOpened)
def _on_opened(state: MutableState, entry: Entry, facts: g.SessionOpened) -> None:
    use_id(state, facts.session_id)
    state.put(
        CallerSession(
            session_id=facts.session_id,
            event_id=entry.event_id,
            provider_id=facts.provider_id,
            principal=entry.sender,
            principal_kind=facts.principal_kind,
            tier=facts.tier,
            policy=facts.policy,
            descriptor_hash=facts.descriptor_hash,
            created_at=entry.at,
            expires_at=facts.expires_at,
            project=entry.project,
        )
    )
    set_timer(state, SESSION_TIMER, facts.session_id, facts.expires_at)


@rules.evolve(g.SessionEnded)
def _on_ended(state: MutableState, _: Entry, facts: g.SessionEnded) -> None:
    session = state.require(CallerSession, facts.session_id)
    finishing = tuple(each.delegation_id for each in _in_hand(state, session))
    state.put(replace(session, ending=facts.ending, reason=facts.reason, finishing=finishing))
    set_timer(state, SESSION_TIMER, facts.session_id, None)


@rules.evolve(g.ProviderQuarantined, g.ProviderPinned)
def _on_drift_or_pin(
    state: MutableState, _: Entry, facts: g.ProviderQuarantined | g.ProviderPinned
) -> None:
    drifted = isinstance(facts, g.ProviderQuarantined) and facts.cause == "drift"
    for session in open_ones(state, provider_id=facts.provider_id):
        state.put(replace(session, drifted=drifted))
