"""Where a digest starts."""

from datetime import datetime, timedelta

from intentd.kernel.rules import Rules
from intentd.kernel.world import MutableState, State
from intentd.protocol.digest import DigestRead
from intentd.store.entries import Entry
from intentd.subjects.digest.records import Look

rules = Rules()

# Looks this close together are one visit, so that looking twice does not empty the screen.
ONE_VISIT = timedelta(minutes=10)


def start_for(state: State, person: str, now: datetime) -> tuple[int | None, datetime | None]:
    """The last event that earlier visits covered, and when that was. None for a first visit."""
    if (last := state.get(Look, person)) is None:
        return None, None
    return (last.start, last.started_at) if now < last.at + ONE_VISIT else (last.through, last.at)


def mark_read(state: State, person: str, through: int, head: int, now: datetime) -> list[Entry]:
    """Nothing, if the only news in this visit is that she has looked."""
    last, through = state.get(Look, person), min(through, head)
    if last and through <= last.through + 1 and now < last.at + ONE_VISIT:
        return []
    facts = DigestRead(through=max(through, last.through if last else 0))
    return [Entry(facts=facts, sender=person, private=True)]


@rules.evolve(DigestRead)
def _on_read(state: MutableState, entry: Entry, facts: DigestRead) -> None:
    start, started_at = start_for(state, entry.sender, entry.at)
    through = facts.through
    state.put(
        Look(person=entry.sender, at=entry.at, through=through, start=start, started_at=started_at)
    )
