"""Who may read what. `store.visibility` says the same of events, in SQL."""

from intentd.kernel.all_records import Approval, Hook, Participant, Task, Thread
from intentd.kernel.world import State
from intentd.protocol.problems import Refusal


def require_owner(sender: Participant, action: str) -> None:
    if not sender.is_owner:
        raise Refusal(
            "not_permitted",
            f"Only the owner may {action}.",
            "If it needs doing, tell the owner why in a message.",
        )


def require_user(sender: Participant, action: str) -> None:
    """The owner, or an invited person."""
    if not sender.is_person:
        require_owner(sender, action)


def keeps(user: Participant, other: Participant | None) -> bool:
    """The owner keeps everyone, and a person their own agents."""
    return user.is_owner or (other is not None and other.person == user.name)


def require_keeper(state: State, sender: Participant, name: str, action: str) -> None:
    """The answer is the same whether or not `name` exists."""
    require_user(sender, action)
    if not keeps(sender, state.roster().get(name)):
        raise Refusal(
            "not_permitted",
            f"You may {action} only for your own agents, and {name} is not one of them.",
            "If it needs doing, tell the owner why in a message.",
        )


def passes_walls(participant: Participant) -> bool:
    return participant.kind == "human" and not participant.projects


def _lets_in(one: Participant, other: Participant) -> bool:
    if not one.confined_to:
        return True
    return passes_walls(other) or any(project in one.confined_to for project in other.projects)


def may_meet(one: Participant, other: Participant) -> bool:
    """Confinement is a wall both ways. Only humans of no project, such as the owner, pass it."""
    return _lets_in(one, other) and _lets_in(other, one)


def sees_participant(reader: Participant, other: Participant) -> bool:
    together = None in (reader.project, other.project) or reader.project == other.project
    return together and may_meet(reader, other)


def sees_task(reader: Participant, task: Task) -> bool:
    return reader.is_owner or reader.belongs_to(task.project) or reader.name in task.guests


def sees_thread(reader: Participant, thread: Thread) -> bool:
    """A member from another project sees the thread, but in it only what it sent or received."""
    return reader.is_owner or reader.belongs_to(thread.project) or reader.name in thread.members


def sees_hook(state: State, reader: Participant, hook: Hook) -> bool:
    if reader.is_owner or reader.name in (hook.author, hook.target):
        return True
    if hook.approval_id and reader.name in state.require(Approval, hook.approval_id).approvers:
        return True
    if hook.task_id:
        return sees_task(reader, state.require(Task, hook.task_id))
    return hook.thread_id is not None and reader.belongs_to(hook.project)


def sees_approval(state: State, reader: Participant, approval: Approval) -> bool:
    if reader.is_owner or reader.name == approval.asker or reader.name in approval.approvers:
        return True
    if approval.private:
        return False
    if approval.task_id:
        return sees_task(reader, state.require(Task, approval.task_id))
    return reader.belongs_to(approval.project)
