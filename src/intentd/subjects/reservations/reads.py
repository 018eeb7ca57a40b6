"""Reading path reservations."""

from intentd.kernel import exposure
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.world import State
from intentd.protocol import views
from intentd.store import log
from intentd.subjects.reservations.records import Reservation


def visible(state: State, reader: Participant) -> list[Reservation]:
    found = state.find(Reservation, **({"project": reader.project} if reader.project else {}))
    return [each for each in found if reader.is_owner or reader.belongs_to(each.project)]


def present(state: StoredState, record: Reservation) -> views.Reservation:
    if taint := log.to_entry(log.require(state.db, record.event_id)).facts.taint:
        exposure.note(taint, record.event_id)
    return views.Reservation(
        event_id=record.event_id,
        holder=record.holder,
        paths=record.paths,
        project=record.project,
        task_id=record.task_id,
        expires_at=record.expires_at,
    )
