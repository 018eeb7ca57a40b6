"""Filling inboxes and acking them."""

from msgspec.structs import replace

from intentd.protocol import facts as f
from intentd.rules.evolving import Evolvers
from intentd.rules.records import Delivery, InboxCursor
from intentd.rules.world import Entry, MutableState, State


def cursor_of(state: State, name: str) -> InboxCursor:
    return state.get(InboxCursor, name) or InboxCursor(name)


def ack(state: State, name: str, event_id: int, newest_item: int) -> list[Entry]:
    """Never backwards, and never past the newest item, which would swallow those to come."""
    cursor = min(event_id, newest_item)
    if cursor <= cursor_of(state, name).acked:
        return []
    return [Entry(facts=f.InboxAcked(cursor=cursor), sender=name, private=True)]


def receipt(state: State, name: str, event_id: int) -> str:
    cursor = cursor_of(state, name)
    if event_id <= cursor.acked:
        return "acked"
    return "nudged" if event_id <= cursor.nudged else "queued"


def wakes(entry: Entry) -> bool:
    return entry.wakes and entry.priority != "low"


def deliver(state: MutableState, entry: Entry) -> None:
    for name in entry.recipients:
        state.put(Delivery(name, entry.event_id, wakes(entry)))


evolvers = Evolvers()


@evolvers.on(f.InboxAcked)
def _on_acked(state: MutableState, entry: Entry, facts: f.InboxAcked) -> None:
    state.put(replace(cursor_of(state, entry.sender), acked=facts.cursor))


@evolvers.on(f.ParticipantAdopted)
def _on_adopted(state: MutableState, entry: Entry, facts: f.ParticipantAdopted) -> None:
    state.put(replace(cursor_of(state, facts.participant_id), acked=entry.event_id))
