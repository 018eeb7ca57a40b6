"""`call_tool` hooks: what may be scheduled, and how a run follows its request."""

from msgspec.structs import replace

from intentd.kernel.records import Participant
from intentd.kernel.rules import Rules, Stage
from intentd.kernel.world import State, World
from intentd.protocol import gateway_facts as g
from intentd.protocol import hook_facts as h
from intentd.protocol.gateway import ACTION_WORDS
from intentd.protocol.hooks import CallTool
from intentd.protocol.names import nearest
from intentd.protocol.problems import Refusal
from intentd.protocol.taint import Taint
from intentd.store.entries import Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import APPROVAL_ENDS, unconfined_approvers
from intentd.subjects.gateway.records import Delegation, Provider
from intentd.subjects.gateway.rules import delegations, firewall, provider_table
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules import table
from intentd.subjects.hooks.rules.table import HookKind

rules = Rules()


class CallToolKind(HookKind[CallTool]):
    params = CallTool

    def prepare(self, state: State, hook: Hook, params: CallTool) -> Hook:
        try:
            provider = provider_table.named(state, params.provider)
        except Refusal as refusal:
            raise Refusal("invalid_params", refusal.detail, refusal.hint) from None
        if (
            provider.kind != "mcp"
            or params.tool not in provider.pins
            or not provider.descriptor_hash
        ):
            near = nearest(params.tool, provider.pins) if provider.kind == "mcp" else None
            raise Refusal(
                "invalid_params",
                f"{provider.provider_id} has no pinned tool {params.tool!r}.",
                f"Did you mean `{near}`?" if near else "Choose one of the tools that it lists.",
            )
        call = h.CallOrder(
            provider_id=provider.provider_id,
            tool=params.tool,
            descriptor_hash=provider.descriptor_hash,
        )
        return replace(hook, call=call)

    def reader(self, hook: Hook) -> str:
        return hook.author

    def require_rights(self, world: World, author: Participant, hook: Hook) -> None:
        assert hook.call
        provider = world.state.require(Provider, hook.call.provider_id)
        if author.is_host:
            detail = "A host cannot schedule tool calls."
        elif not provider.takes_calls or hook.call.tool not in provider.pins:
            detail = f"{provider.provider_id} takes no call of {hook.call.tool} at present."
        else:
            return
        raise Refusal("not_permitted", detail, "Tell the user what you wanted to schedule.")

    def needs_approval(self, world: World, hook: Hook) -> bool:
        assert hook.call
        provider = world.state.require(Provider, hook.call.provider_id)
        pin, policy = provider.pins[hook.call.tool], world.settings.gateway.tiers.of(provider.tier)
        return pin.effect != "READ_ONLY" or pin.sensitivity in policy.approve_classes

    def approvers(self, world: World, hook: Hook) -> tuple[str, ...]:
        return unconfined_approvers(world, hook.project)

    def require_runnable(self, params: object) -> None:
        """The gateway would refuse every run with a mask in it, so the author is told at once."""
        if masked := firewall.check_masks(params):
            hint = "Leave out the part that has the mask."
            raise Refusal("invalid_params", f"The call is refused: {masked.reasons[0]}.", hint)

    def moved(self, state: State, hook: Hook) -> Hook:
        """A moved hook needs a new approval, which covers the descriptor that is pinned now."""
        assert hook.call
        params = CallTool(provider=hook.call.provider_id, tool=hook.call.tool)
        return self.prepare(state, hook, params)

    def fire(self, world: World, hook: Hook) -> list[Entry]:
        return []  # `calling.py` makes the call after the commit, and `end_run` ends the run


def due(state: State) -> list[Hook]:
    """The hooks that have fired, and whose call has not been asked for yet."""
    running = state.find(Hook, status="running", kind=CallTool.NAME)
    return [
        hook
        for hook in running
        if not state.find(Delegation, request_id=request_id(hook), caller=hook.author)
    ]


def request_id(hook: Hook) -> str:
    """The id of the current run's call. The `#` keeps it apart from any that a caller chose."""
    return f"{hook.hook_id}#{hook.last_event_id}"


def taint_of(state: State, hook: Hook) -> Taint | None:
    return hook.taint or state.roster()[hook.author].taint


def standing_approval(state: State, hook: Hook, provider: Provider) -> str | None:
    """The hook's approval covers its calls, until the tool changes or the author is tainted."""
    if not (hook.approved and hook.call and hook.call.descriptor_hash == provider.descriptor_hash):
        return None
    approval = state.require(Approval, hook.approval_id)
    tainted_since = state.roster()[hook.author].tainted_event_id > approval.event_id
    return None if tainted_since else hook.approval_id


@rules.react(
    g.VerdictIssued, g.DelegationCancelled, g.EvidenceReleased, *APPROVAL_ENDS, stage=Stage.CALL_OUT
)
def end_run(world: World, entry: Entry) -> list[Entry]:
    asked = world.state.get(Delegation, entry.delegation_id) if entry.delegation_id else None
    if asked is None or asked.hook_id is None or asked.live:
        return []
    hook = world.state.require(Hook, asked.hook_id)
    if hook.status != "running" or hook.last_event_id != asked.run_event_id:
        return []
    if asked.status == "done" and asked.action == "ran":
        return [table.end_of_run(hook, f"it made the call {asked.delegation_id}")]
    reason = f"its call {asked.delegation_id} {ACTION_WORDS[asked.action]}"
    if asked.status != "done":
        withheld = ", and its result is withheld" * (asked.action in ("ran", "failed"))
        reason += f"{withheld}: {asked.reasons[0]}"
    if hook.goes_on:
        return [table.failed_run(hook, reason)]
    failed = table.failure(hook, reason, tell_owner=False)
    failed.wakes = False  # the verdict has woken its author
    return [failed]


@rules.react(h.HookRescheduled, h.HookCancelled, h.HookWithdrawn, stage=Stage.CALL_OUT)
def call_off_with_hook(world: World, entry: Entry) -> list[Entry]:
    hook = world.state.require(Hook, entry.hook_id)
    if hook.call is None or entry.facts.rejection:
        return []
    return [
        called_off
        for asked in world.state.find(Delegation, live=True, caller=hook.author)
        if asked.hook_id == hook.hook_id and asked.phase == "request"
        for called_off in delegations.call_off(
            world.state, asked, f"{hook.hook_id} was moved or cancelled", by=hook.author
        )
    ]


@delegations.finds_approver
def _approver(state: State, asked: Delegation) -> str | None:
    hook = state.require(Hook, asked.hook_id) if asked.hook_id else None
    return state.require(Approval, hook.approval_id).decided_by if hook and hook.approved else None
