"""Windows' wakes, the brakes on them, and whose turn it is at an offer."""

from datetime import datetime

from intentd.store.records import Record
from intentd.store.views import view


class Wake(Record, frozen=True):
    event_id: int
    at: datetime


@view("wake_histories", key="participant TEXT")
class WakeHistory(Record, frozen=True):
    """A window's wakes in the last hour, and its place in a chain of agent-to-agent wakes.

    `freed_by` is the event that last took a task off its hands, until it is told of its others.
    """

    participant: str
    wakes: tuple[Wake, ...] = ()
    depth: int = 0
    chain: int = 0
    alarmed_at: datetime | None = None
    freed_by: int = 0


@view("braked_chains", key="chain INTEGER", columns="event_id INTEGER")
class BrakedChain(Record, frozen=True):
    """The owner has been told about this chain."""

    chain: int
    event_id: int


@view("offer_turns", key="task_id TEXT")
class OfferTurn(Record, frozen=True):
    """The candidate who was last nudged for a task that only one can win."""

    task_id: str
    candidate: str
    since: datetime


@view("window_stops", key="participant TEXT")
class Stop(Record, frozen=True, kw_only=True):
    """A window's latest turn failed. It is not nudged before `held_until`."""

    participant: str
    limited: bool
    resets_at: datetime | None
    held_until: datetime | None
