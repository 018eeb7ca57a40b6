"""Read rights as SQL, so that a page is cut after them. `rules.rights` has the same for records."""

from typing import Any

from intentd.kernel.all_records import Participant
from intentd.store.select import Select

_GUEST_OF = "SELECT task_id FROM stakes WHERE participant = ? AND relation = 'guest'"


def _in_project(column: str, reader: Participant) -> tuple[str, tuple[Any, ...]]:
    """`Participant.belongs_to`"""
    if projects := reader.projects:
        return f"{column} IN ({', '.join('?' * len(projects))})", projects
    return "1 = 1" if reader.is_person else f"{column} IS NULL", ()


def only_visible_events(select: Select, reader: Participant) -> Select:
    """For events aliased `e`: what it sent or received, and what is of its project, its tasks or
    its own calls.
    """
    if reader.is_owner:
        return select
    in_project, project = _in_project("e.project", reader)
    return select.where(
        f"(e.private = 0 AND ({in_project} OR e.task_id IN ({_GUEST_OF}))) OR e.sender = ? "
        "OR EXISTS (SELECT 1 FROM inbox i WHERE i.participant = ? AND i.event_id = e.event_id) "
        "OR EXISTS (SELECT 1 FROM delegations d "
        "WHERE d.delegation_id = e.delegation_id AND d.caller = ?)",
        *project,
        *[reader.name] * 4,
    )


def only_visible_tasks(select: Select, reader: Participant) -> Select:
    """For tasks aliased `t`."""
    if reader.is_owner:
        return select
    in_project, project = _in_project("t.project", reader)
    return select.where(f"{in_project} OR t.task_id IN ({_GUEST_OF})", *project, reader.name)
