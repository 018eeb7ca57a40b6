"""Filling inboxes and acking them."""

from collections.abc import Iterable
from itertools import takewhile

from msgspec.structs import replace

from intentd.kernel.records import Delivery, InboxCursor
from intentd.kernel.world import MutableState, State
from intentd.protocol import facts as f
from intentd.store.entries import Entry


def cursor_of(state: State, name: str) -> InboxCursor:
    return state.get(InboxCursor, name) or InboxCursor(name)


def ack(state: State, name: str, event_id: int, newest_item: int) -> list[Entry]:
    """Never backwards, and never past the newest item, which would swallow those to come."""
    cursor = min(event_id, newest_item)
    if cursor <= cursor_of(state, name).acked:
        return []
    return [Entry(facts=f.InboxAcked(cursor=cursor), sender=name, private=True)]


def ack_items(state: State, name: str, chosen: Iterable[int], unread: Iterable[int]) -> list[Entry]:
    """Only the `chosen` items. The cursor moves as far as nothing else is `unread` before it."""
    items = {
        each
        for each in chosen
        if state.get(Delivery, (name, each)) and not is_acked(state, name, each)
    }
    if not items:
        return []
    cursor = max(takewhile(items.__contains__, unread), default=cursor_of(state, name).acked)
    facts = f.InboxAcked(cursor=cursor, items=tuple(sorted(n for n in items if n > cursor)))
    return [Entry(facts=facts, sender=name, private=True)]


def is_acked(state: State, name: str, event_id: int) -> bool:
    if event_id <= cursor_of(state, name).acked:
        return True
    item = state.get(Delivery, (name, event_id))
    return bool(item and item.acked_alone)


def receipt(state: State, name: str, event_id: int) -> str:
    if is_acked(state, name, event_id):
        return "acked"
    return "nudged" if event_id <= cursor_of(state, name).nudged else "queued"


def wakes(entry: Entry) -> bool:
    return entry.wakes and entry.priority != "low"


def deliver(state: MutableState, entry: Entry) -> None:
    for name in entry.recipients:
        state.put(Delivery(name, entry.event_id, wakes(entry)))


def settle(state: MutableState, event_id: int, asked: Iterable[str]) -> None:
    """What that item asked of people is settled, so it counts as read. Agents keep theirs."""
    for name in asked:
        is_human = state.roster()[name].kind == "human"
        if is_human and (item := state.get(Delivery, (name, event_id))):
            state.put(replace(item, acked_alone=True))


def on_acked(state: MutableState, entry: Entry, facts: f.InboxAcked) -> None:
    state.put(replace(cursor_of(state, entry.sender), acked=facts.cursor))
    for event_id in facts.items:
        state.put(replace(state.require(Delivery, (entry.sender, event_id)), acked_alone=True))


def on_adopted(state: MutableState, entry: Entry, facts: f.ParticipantAdopted) -> None:
    state.put(replace(cursor_of(state, facts.participant_id), acked=entry.event_id))
