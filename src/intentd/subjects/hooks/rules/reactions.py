"""What follows for hooks from other events."""

from msgspec.structs import replace

from intentd.kernel.rules import Rules
from intentd.kernel.world import Proposal, World
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol import hook_facts as h
from intentd.protocol.intents import RequestTask
from intentd.protocol.problems import Refusal
from intentd.store.entries import Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import APPROVAL_ENDS
from intentd.subjects.gateway.records import Provider
from intentd.subjects.gateway.rules.provider_table import PROVIDER_MOVES
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules import conditions, firing, table
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules import machine as tasks
from intentd.subjects.tasks.rules.machine import TASK_ENDS

rules = Rules()


@rules.react(*TASK_ENDS)
def cancel_with_task(world: World, entry: Entry) -> list[Entry]:
    task = world.state.require(Task, entry.task_id)
    return [
        cancelled
        for hook in world.state.find(Hook, task_id=task.task_id)
        if hook.live
        and not conditions.awaits_end_of(hook.timing, task)
        and not _just_met(world, hook)
        for cancelled in table.cancellation(
            world.state, hook, f"{task.task_id} is {task.status}", wakes=False
        )
    ]


def _just_met(world: World, hook: Hook) -> bool:
    """What ended the task also met the hook's condition, as the approval of a result may."""
    return hook.triggered and hook.next_run_at is not None and hook.next_run_at >= world.now


@rules.react(*APPROVAL_ENDS)
def cancel_unapproved(world: World, entry: Entry) -> list[Entry]:
    if entry.hook_id is None:
        return []
    hook, approval = world.state.require(Hook, entry.hook_id), entry.approval_id
    if not hook.awaits_approval or hook.approval_id != approval:
        return []
    status = world.state.require(Approval, approval).status
    return table.cancellation(
        world.state, hook, f"its approval {approval} is {status}", wakes=False
    )


@rules.react(f.TokensRevoked, *PROVIDER_MOVES)
def cancel_of_revoked(world: World, entry: Entry) -> list[Entry]:
    """A hook has its author's rights and no more."""
    facts = entry.facts
    if isinstance(facts, f.TokensRevoked):
        name, reason = facts.participant_id, "its author's tokens were revoked"
    else:
        assert isinstance(facts, g.ProviderMoved | g.TierChanged | g.ProviderQuarantined)
        host = world.state.require(Provider, facts.provider_id)
        if host.kind != "host" or host.takes_calls:
            return []
        name, reason = host.participant, "its host is out of service"
    return [
        cancelled
        for hook in world.state.find(Hook, author=name, live=True)
        for cancelled in table.cancellation(world.state, hook, reason)
    ]


@rules.react(f.InboxAcked)
def finish_acked(world: World, entry: Entry) -> list[Entry]:
    assert isinstance(entry.facts, f.InboxAcked)
    entries = []
    for hook in world.state.find(Hook, awaits_ack_of=entry.sender):
        if hook.last_event_id <= entry.facts.cursor or hook.last_event_id in entry.facts.items:
            entries.append(firing.end_of_run(hook, hook.next_run_at, f"{entry.sender} acked it"))
            entries[-1].caused_by = hook.last_event_id
    return entries


@rules.react(h.HookFired)
def open_task(world: World, entry: Entry) -> list[Entry]:
    """A `request_task` hook's run is its author's request, decided as things stand now."""
    hook = world.state.require(Hook, entry.hook_id)
    order = hook.order
    if order is None:
        return []
    body = RequestTask(title="", **{name: getattr(order, name) for name in RequestTask.RULED})
    author = world.state.roster()[hook.author]
    # Nobody is there to choose again, so a task for a role waits for the first that matches.
    to = replace(order.to, queue=order.to.queue or order.to.selects)
    try:
        [request] = tasks.request(world, Proposal(sender=author, body=body, to=to))
    except Refusal as refusal:
        reason = f"its task could not be opened: {refusal.detail.rstrip('.')}"
        if hook.next_run_at is None:
            return [firing.failure(hook, reason, tell_owner=False)]
        return [firing.failed_run(hook, reason, recipients=(hook.author,))]
    request.sender, request.priority = author.name, hook.priority
    request.hook_id, request.quotes, request.caused_by = hook.hook_id, hook.event_id, None
    return [request, firing.end_of_run(hook, hook.next_run_at, f"it opened {request.task_id}")]
