"""Adding up what was used."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from intentd.kernel.state import StoredState
from intentd.protocol.facts import UsageReported
from intentd.protocol.views import Spending
from intentd.protocol.windows import UsageQuery
from intentd.store import log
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
    totals: defaultdict[tuple[str, str], Spending] = defaultdict(Spending)
    for entry in log.newest_since(state.db, UsageReported.KIND, moment):
        assert isinstance(entry.facts, UsageReported)
        totals[entry.sender, entry.facts.for_task or NO_TASK] += spending_in(entry.facts)
    return [Usage(*key, spent) for key, spent in sorted(totals.items())]
