"""Standing rules for gated tools: those made with `grant`, and what ends them."""

from msgspec.structs import replace

from intentd.kernel.records import Participant
from intentd.kernel.rules import Rules
from intentd.kernel.world import MutableState, State
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol.gateway import TOOL_CALL
from intentd.protocol.intents import GrantScope
from intentd.protocol.names import APPROVER, HOST_PREFIX, fold, nearest
from intentd.protocol.problems import Refusal, invalid
from intentd.protocol.rules import Rule
from intentd.store.entries import Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import Texts
from intentd.subjects.gateway.records import Delegation, Provider
from intentd.subjects.standing_rules import rules as standing
from intentd.subjects.standing_rules.records import Deed, RuleUse, StandingRule

rules = Rules()


def deed_of(state: State, asked: Delegation) -> Deed:
    """A host is nobody's own agent, so only a grant covers it."""
    caller = state.roster()[asked.caller]
    tool = asked.tool if asked.callee else " ".join(filter(None, (asked.kind, asked.tool)))
    return Deed(
        person=None if caller.is_host else standing.person_of(caller),
        project=asked.project,
        tool=f"{asked.doer}.{tool or ''}",
        # A host's words are all untrusted, which its tier already accounts for.
        tainted=asked.kind == TOOL_CALL and asked.taint is not None,
        provider_id=asked.doer,
        paths=asked.paths,
        within=asked.within,
        is_local=asked.pin is not None and asked.pin.effect == "LOCAL_SIDE_EFFECT",
        repository=asked.repository,
        scopes=(_scope(asked, "session"), _scope(asked, "project")),
    )


def _scope(asked: Delegation, scope: GrantScope) -> str:
    """A grant to a project's agents does not cover its hosts, nor one host's another."""
    if scope == "session":
        return asked.session_id or ""
    return (
        asked.caller if asked.caller.startswith(HOST_PREFIX) else f"project:{asked.project or ''}"
    )


def _deed_of_waiting(state: State, approval: Approval, _: Texts | None) -> Deed | None:
    asked = state.require(Delegation, approval.delegation_id)
    return replace(deed_of(state, asked), needs_a_person=asked.code == "sensitive_content")


def _pinned_tool(state: State, maker: Participant, rule: Rule) -> tuple[Rule, str]:
    if maker.confined_to or (rule.effect == "allow" and APPROVER not in maker.roles):
        hint = "Ask the owner to approve the call with `grant`."
        raise Refusal("not_permitted", "Gated calls are not yours to decide.", hint)
    pinned = {
        f"{each.provider_id}.{tool}": (each.provider_id, pin)
        for each in state.find(Provider)
        if each.kind == "mcp"
        for tool, pin in each.pins.items()
    }
    typed = rule.tool or ""
    name = typed if typed in pinned else {fold(each): each for each in pinned}.get(fold(typed))
    if name is None:
        near = nearest(typed, pinned)
        hint = f"Did you mean {near}?" if near else "`intentd provider show NAME` lists its tools."
        raise Refusal("not_found", f"No provider has the pinned tool {typed[:200]!r}.", hint)
    provider_id, pin = pinned[name]
    if rule.even_if_tainted and pin.effect != "LOCAL_SIDE_EFFECT":
        raise invalid(f"{name} is {pin.effect}, and only a local effect is allowed despite taint.")
    return replace(rule, tool=name), provider_id


standing.DEEDS["tool_call"] = _deed_of_waiting
standing.TOOL_FINDERS.append(_pinned_tool)


def allowing(state: State, provider_id: str) -> list[StandingRule]:
    found = state.find(StandingRule, live=True, provider_id=provider_id)
    return [each for each in found if each.rule.effect == "allow"]


def tool_of(made: StandingRule) -> str:
    return (made.rule.tool or "").removeprefix(f"{made.provider_id}.")


def _granted_for(state: State, scope: str) -> list[StandingRule]:
    return list(state.find(StandingRule, live=True, scope=scope))


@rules.evolve(f.ApprovalAnswered, having="delegation_id")
def _on_answered(state: MutableState, entry: Entry, facts: f.ApprovalAnswered) -> None:
    """One caller can work in several repositories, and a grant covers only the one it came from."""
    if facts.grant and entry.approval_id:
        asked = state.require(Delegation, entry.delegation_id)
        rule, scope = (
            Rule(effect="allow", tool=deed_of(state, asked).tool),
            _scope(asked, facts.grant),
        )
        same = (rule, asked.repository)
        standing.end(
            state, (x for x in _granted_for(state, scope) if (x.rule, x.repository) == same)
        )
        reach = {"scope": scope, "repository": asked.repository, "provider_id": asked.doer}
        standing.keep(state, entry, rule, approval_id=entry.approval_id, **reach)


@rules.evolve(g.VerdictIssued)
def _on_verdict(state: MutableState, entry: Entry, facts: g.VerdictIssued) -> None:
    if facts.rule_id:
        state.put(RuleUse(entry.event_id, facts.rule_id))


@rules.evolve(g.SessionEnded)
def _on_session_ended(state: MutableState, _: Entry, facts: g.SessionEnded) -> None:
    standing.end(state, _granted_for(state, facts.session_id))


@rules.evolve(g.GrantsRevoked)
def _on_revoked(state: MutableState, _: Entry, facts: g.GrantsRevoked) -> None:
    found = allowing(state, facts.provider_id)
    standing.end(state, (each for each in found if facts.tool in (None, tool_of(each))))


@rules.evolve(g.ProviderPinned, g.ProviderQuarantined, g.ProviderRegistered)
def _on_provider_renewed(
    state: MutableState,
    _: Entry,
    facts: g.ProviderPinned | g.ProviderQuarantined | g.ProviderRegistered,
) -> None:
    """A deny stays: a server that has changed is no reason to allow more."""
    name = facts.provider_id
    standing.end(state, [*allowing(state, name), *_granted_for(state, HOST_PREFIX + name)])
