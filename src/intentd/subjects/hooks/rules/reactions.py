"""What follows for hooks from other events."""

from intentd.kernel.rules import Rules
from intentd.kernel.world import World
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.store.entries import Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import APPROVAL_ENDS
from intentd.subjects.gateway.records import Provider
from intentd.subjects.gateway.rules.provider_table import PROVIDER_MOVES
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules import conditions, table
from intentd.subjects.tasks.records import Task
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
            entries.append(table.end_of_run(hook, hook.next_run_at, f"{entry.sender} acked it"))
            entries[-1].caused_by = hook.last_event_id
    return entries
