"""Handing a vanished participant's work to another."""

from collections.abc import Iterable

from intentd.kernel.rights import may_meet
from intentd.kernel.world import State, without
from intentd.protocol import facts as f
from intentd.protocol.names import OWNER
from intentd.protocol.problems import invalid
from intentd.store.entries import Entry
from intentd.subjects.participants.rules import named, not_a_host, retire
from intentd.subjects.tasks.records import Stake, Task
from intentd.subjects.tasks.rules.machine import about


def adopt(
    state: State, old: str, new: str, unread: Iterable[Entry], by: str = OWNER
) -> list[Entry]:
    leaver, heir = named(state, old), not_a_host(state, new)
    if leaver is heir:
        raise invalid("`into` names the participant that is being adopted.")
    if leaver.is_owner:
        raise invalid("The owner cannot be adopted.")
    if leaver.kind == "human" and heir.kind != "human":
        raise invalid("An agent cannot adopt a human, whose decisions would pass to it.")
    if not may_meet(leaver, heir):
        raise invalid(f"That would take the work of {old} into or out of a confinement.")
    adopted = f.ParticipantAdopted(participant_id=old, into=new)
    entries = [Entry(facts=adopted, sender=by, recipients=(new,), project=leaver.project)]
    stakes = state.find(Stake, participant=old, active=True)
    for _, task_id in sorted(
        {(s.task_event_id, s.task_id) for s in stakes if s.relation != "guest"}
    ):
        task = state.require(Task, task_id)
        told = (new, *without(task.parties_other_than(), old, new))
        handed = f.TaskHandedOver(participant_id=old, into=new)
        entries.append(about(task, handed, recipients=told, wakes=False))
    entries += (_forward(item, new) for item in unread if new not in item.recipients)
    if not leaver.retired:
        entries.append(retire(leaver))
    return entries


def _forward(item: Entry, heir: str) -> Entry:
    """A new event, since the item's own id may already be behind the heir's cursor."""
    facts = item.facts
    if not isinstance(facts, f.ItemForwarded):
        author = facts.requester if isinstance(facts, f.TaskOffered) else item.sender
        facts = f.ItemForwarded(item=item.event_id, item_kind=facts.KIND, author=author)
    return Entry(
        facts=facts,
        recipients=(heir,),
        wakes=item.wakes,
        priority=item.priority,
        private=item.private,
        project=item.project,
        task_id=item.task_id,
        thread_id=item.thread_id,
        approval_id=item.approval_id,
        hook_id=item.hook_id,
        quotes=item.quotes or item.event_id,
    )
