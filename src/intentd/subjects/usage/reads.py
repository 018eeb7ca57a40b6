"""Adding up what was used."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from intentd.kernel.records import Participant
from intentd.kernel.rights import keeps
from intentd.kernel.state import StoredState
from intentd.kernel.world import State
from intentd.protocol.facts import UsageReported
from intentd.protocol.views import Spending
from intentd.protocol.windows import UsageQuery
from intentd.store import log
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import sees_task
from intentd.subjects.usage.records import Usage
from intentd.subjects.usage.rules import NO_TASK, spending_in


def matching(state: StoredState, query: UsageQuery) -> Sequence[Usage]:
    wanted = {"participant": query.participant_id, "task_id": query.task_id}
    wanted = {name: value for name, value in wanted.items() if value}
    if query.since is None:
        return state.find(Usage, **wanted)
    found = since(state, query.since)
    return [each for each in found if all(getattr(each, k) == v for k, v in wanted.items())]


def since(state: StoredState, moment: datetime) -> list[Usage]:
    return after(state, log.last_before(state.db, moment))


def after(state: StoredState, event_id: int) -> list[Usage]:
    totals: defaultdict[tuple[str, str], Spending] = defaultdict(Spending)
    for sender, facts in log.facts_after(state.db, UsageReported, event_id):
        totals[sender, facts.for_task or NO_TASK] += spending_in(facts)
    return [Usage(*key, spent) for key, spent in sorted(totals.items())]


def is_seen_by(state: State, reader: Participant, usage: Usage) -> bool:
    if reader.name == usage.participant or keeps(reader, state.get(Participant, usage.participant)):
        return True
    return bool(usage.task_id) and sees_task(reader, state.require(Task, usage.task_id))
