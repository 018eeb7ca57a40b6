"""Tokens used, for each agent and task."""

from intentd.protocol.views import Spending
from intentd.store.records import Record
from intentd.store.views import view


@view("last_tasks", key="participant TEXT", columns="task_id TEXT")
class LastTask(Record, frozen=True):
    """The task that an agent last worked on, which its next report counts for."""

    participant: str
    task_id: str


@view(
    "usage",
    key="participant TEXT, task_id TEXT",
    indexes=("(task_id)",),
)
class Usage(Record, frozen=True):
    participant: str
    task_id: str
    spent: Spending
