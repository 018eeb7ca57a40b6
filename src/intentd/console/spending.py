"""Tokens, money and wakes over whole days of the reader's own calendar."""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from functools import partial
from zoneinfo import ZoneInfo

import msgspec

from intentd.console import reads
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import facts as f
from intentd.protocol.views import Spending
from intentd.store.moments import to_us
from intentd.subjects.usage.rules import NO_TASK, spending_in
from intentd.zones import moment_of

# How many days ago each begins, how many days it has, and the hours in each bar of its chart.
PERIODS = {"today": (0, 1, 1), "yesterday": (1, 1, 1), "week": (6, 7, 6)}

_usage = msgspec.json.Decoder(f.UsageReported).decode
_nudge = msgspec.json.Decoder(f.WindowNudged).decode


@dataclass
class Activity:
    """`tokens` and `wakes` have a count for each bar of the chart."""

    spent: Spending = field(default_factory=Spending)
    tokens: Counter[int] = field(default_factory=Counter)
    wakes: Counter[int] = field(default_factory=Counter)


@dataclass
class Report:
    """`starts` are those of the bars."""

    starts: list[datetime]
    by_agent: defaultdict[str, Activity] = field(default_factory=partial(defaultdict, Activity))
    by_task: defaultdict[str, Spending] = field(default_factory=partial(defaultdict, Spending))

    @property
    def total(self) -> Spending:
        return sum((each.spent for each in self.by_agent.values()), Spending())


def report(
    state: StoredState, reader: Participant, period: str, now: datetime, zone: ZoneInfo
) -> Report:
    back, days, hours = PERIODS[period]
    midnight = datetime.combine(now.astimezone(zone).date() - timedelta(days=back), time())
    local = (midnight + timedelta(hours=each) for each in range(0, 24 * days + 1, hours))
    *starts, end = (moment_of(each, zone) for each in local)
    found, starts_us = Report(starts), list(map(to_us, starts))
    # An event from a clock that was ahead does not count yet.
    end_us = min(to_us(end), to_us(now) + 1)
    for kind in (f.UsageReported.KIND, f.WindowNudged.KIND):
        for at_us, sender, facts in reads.newest_since(state.db, reader, kind, starts[0]):
            if at_us >= end_us:
                continue
            bar = bisect_right(starts_us, at_us) - 1
            if kind == f.UsageReported.KIND:
                spent = spending_in(used := _usage(facts))
                found.by_agent[sender].tokens[bar] += spent.tokens
                found.by_agent[sender].spent += spent
                found.by_task[used.for_task or NO_TASK] += spent
            elif (nudge := _nudge(facts)).route != "tool_result":  # which costs no turn
                found.by_agent[nudge.participant_id].wakes[bar] += 1
    return found
