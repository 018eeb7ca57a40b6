"""Which events of the log a participant may read."""

from intentd.kernel.records import Participant
from intentd.store.select import Select
from intentd.subjects.tasks.reads import GUEST_OF, project_condition


def only_visible_events(select: Select, reader: Participant) -> Select:
    """For events aliased `e`: what it sent or received, and what is of its project, its tasks or
    its own calls.
    """
    if reader.is_owner:
        return select
    in_project, project = project_condition("e.project", reader)
    return select.where(
        f"(e.private = 0 AND ({in_project} OR e.task_id IN ({GUEST_OF}))) OR e.sender = ? "
        "OR EXISTS (SELECT 1 FROM inbox i WHERE i.participant = ? AND i.event_id = e.event_id) "
        "OR EXISTS (SELECT 1 FROM delegations d "
        "WHERE d.delegation_id = e.delegation_id AND d.caller = ?)",
        *project,
        *[reader.name] * 4,
    )
