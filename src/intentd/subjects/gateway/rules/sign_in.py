"""A lapsed sign-in, which is one item in the owner's queue however many calls it fails."""

from intentd.kernel.rules import Rules, Stage
from intentd.kernel.world import State, World, next_id
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol.names import OWNER
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import ApprovalSubject, Terms, Texts
from intentd.subjects.gateway.records import Provider
from intentd.subjects.gateway.rules.provider_table import about, moved

rules = Rules()


def _reason(provider: Provider) -> str:
    return f"it needs its owner to sign in, with `intentd provider login {provider.provider_id}`"


def has_lapsed(provider: Provider) -> bool:
    return provider.state == "DEGRADED" and provider.reason == _reason(provider)


def lapse(state: State, provider: Provider, tool: str | None) -> list[Entry]:
    """`tool` is given if a call met the refusal. The server may still list its tools."""
    name = provider.provider_id
    if not provider.takes_calls or has_lapsed(provider):
        return []
    degraded = g.ProviderMoved(
        provider_id=name, state="DEGRADED", reason=_reason(provider), unserved_tool=tool
    )
    if _open_item(state, provider):
        return [about(provider, degraded)]
    terms = f.ApprovalTerms("sign_in", (OWNER,))
    lapsed = g.SignInChanged(provider_id=name, status="lapsed", opens=terms)
    item = about(provider, lapsed, recipients=(OWNER,), approval_id=next_id(state, "a"))
    return [about(provider, degraded), item]


def signed_in(state: State, provider: Provider) -> list[Entry]:
    facts = g.SignInChanged(provider_id=provider.provider_id, status="signed_in")
    recovered = [moved(provider, "READY")] if has_lapsed(provider) else []
    closed = _close_item(state, provider, "the owner signed in")
    return [about(provider, facts, sender=OWNER), *closed, *recovered]


def signed_out(provider: Provider) -> list[Entry]:
    facts = g.SignInChanged(provider_id=provider.provider_id, status="signed_out")
    return [about(provider, facts, sender=OWNER)]


def _open_item(state: State, provider: Provider) -> Approval | None:
    item = state.get(Approval, provider.sign_in_item) if provider.sign_in_item else None
    return item if item and item.status == "pending" else None


def _close_item(state: State, provider: Provider, reason: str) -> list[Entry]:
    item = _open_item(state, provider)
    return [approvals.cancel(item, reason)] if item else []


@rules.react(g.ProviderPinned, g.ProviderMoved, stage=Stage.CALL_OUT)
def settle_item(world: World, entry: Entry) -> list[Entry]:
    assert isinstance(entry.facts, g.ProviderPinned | g.ProviderMoved)
    provider = world.state.require(Provider, entry.facts.provider_id)
    if provider.state == "DEGRADED":
        return []
    return _close_item(world.state, provider, f"{provider.provider_id} is {provider.state}")


def _terms(state: State, approval: Approval, texts: Texts) -> Terms:
    name = texts.body(approval.event_id)["provider_id"]
    text = (
        f"Its calls fail until you run `intentd provider login {name}`, or correct the key in its "
        "headers. That settles this item. Approving or rejecting only dismisses it."
    )
    return f"{name} needs you to sign in", {"provider_id": name, "text": text}


ApprovalSubject(
    name="sign_in",
    described_as="a sign-in",
    announced_as="A provider needs you to sign in",
    terms=_terms,
    tells_asker=False,
)
