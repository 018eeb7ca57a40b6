"""How much there is of everything, for monitoring."""

from typing import NamedTuple, get_args

from intentd.kernel.broker import Broker
from intentd.kernel.state import StoredState
from intentd.protocol.requests import (
    ACTIVE_STATUSES,
    Presence,
)
from intentd.store import log
from intentd.store.connection import Connection
from intentd.store.views import VIEWS
from intentd.subjects.approvals.records import Approval
from intentd.subjects.tasks.records import Task


class Census(NamedTuple):
    events: int
    approvals: int
    tasks: dict[str, int]
    agents: dict[str, int]


async def take(broker: Broker) -> Census:
    def look(state: StoredState) -> Census:
        agents = dict.fromkeys(get_args(Presence), 0)
        for each in state.roster().values():
            if each.kind == "agent" and not each.retired:
                agents[broker.attendance.presence(each.name)] += 1
        return Census(
            events=log.head(state.db).event_id,
            approvals=_count(state.db, Approval, "pending"),
            tasks={each: _count(state.db, Task, each) for each in ACTIVE_STATUSES},
            agents=agents,
        )

    return await broker.readers.scan(look)


def _count(db: Connection, shape: type[Task | Approval], status: str) -> int:
    return int(db.value(f"SELECT count(*) FROM {VIEWS[shape].table} WHERE status = ?", (status,)))
