"""An approver's standing yes to one tool, for a session or a project."""

from intentd.kernel.rules import Rules
from intentd.kernel.world import MutableState, State
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol.intents import GrantScope
from intentd.protocol.names import HOST_PREFIX
from intentd.store.entries import Entry
from intentd.subjects.gateway.records import Delegation, Grant

rules = Rules()


_IN = "\t"  # between a scope and its repository; no project's name has one


def _key(asked: Delegation, scope: GrantScope) -> tuple[str, str, str]:
    """A grant to a project's agents does not cover its hosts, nor one host's another.

    One caller can work in several repositories, and a grant covers only the one that it came from.
    """
    tool = asked.tool if asked.callee else " ".join(filter(None, (asked.kind, asked.tool)))
    if scope == "session":
        where = asked.session_id
    elif asked.caller.startswith(HOST_PREFIX):
        where = asked.caller
    else:
        where = f"project:{asked.project or ''}"
    return asked.doer, tool or "", _IN.join(filter(None, (where, asked.repository)))


def extent(grant: Grant) -> tuple[str, str | None]:
    """Its session, project or host; and its repository, if that is not the project's own."""
    scope, _, repository = grant.scope.partition(_IN)
    return scope, repository or None


def covering(state: State, asked: Delegation) -> Grant | None:
    return state.get(Grant, _key(asked, "session")) or state.get(Grant, _key(asked, "project"))


@rules.evolve(f.ApprovalAnswered, having="delegation_id")
def _on_answered(state: MutableState, entry: Entry, facts: f.ApprovalAnswered) -> None:
    if facts.grant and entry.approval_id:
        provider_id, tool, scope = _key(state.require(Delegation, entry.delegation_id), facts.grant)
        state.put(
            Grant(
                provider_id=provider_id,
                tool=tool,
                scope=scope,
                granted_by=entry.sender,
                approval_id=entry.approval_id,
                event_id=entry.event_id,
            )
        )


@rules.evolve(g.SessionEnded)
def _on_session_ended(state: MutableState, _: Entry, facts: g.SessionEnded) -> None:
    _drop(state, [each for each in state.find(Grant) if extent(each)[0] == facts.session_id])


@rules.evolve(g.GrantsRevoked)
def _on_revoked(state: MutableState, _: Entry, facts: g.GrantsRevoked) -> None:
    found = state.find(Grant, provider_id=facts.provider_id)
    _drop(state, [each for each in found if facts.tool in (None, each.tool)])


@rules.evolve(g.ProviderPinned, g.ProviderQuarantined, g.ProviderRegistered)
def _on_provider_renewed(
    state: MutableState,
    _: Entry,
    facts: g.ProviderPinned | g.ProviderQuarantined | g.ProviderRegistered,
) -> None:
    name = facts.provider_id
    found = state.find(Grant)
    _drop(state, [x for x in found if x.provider_id == name or extent(x)[0] == HOST_PREFIX + name])


def _drop(state: MutableState, grants: list[Grant]) -> None:
    for each in grants:
        state.drop(Grant, (each.provider_id, each.tool, each.scope))
