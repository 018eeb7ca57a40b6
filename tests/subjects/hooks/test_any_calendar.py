"""Hooks around clock changes, sleeps and restarts, against a model that walks every minute."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from random import Random
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, note, seed, settings
from hypothesis import strategies as st

from intentd.client import Refusal
from intentd.client.reading import every
from tests.subjects.hooks.scheduling import advance_to, config, remind, used, utc
from tests.support.clock import ManualClock
from tests.support.hosted import HostedBroker
from tests.support.observing import drain

MINUTE = timedelta(minutes=1)
DAILY = 40_000

# A zone, and a moment at which its clocks change.
CHANGES = [
    ("America/Chicago", "2027-03-14T08:00"),
    ("America/Chicago", "2027-11-07T07:00"),
    ("Australia/Lord_Howe", "2027-10-02T15:30"),  # by half an hour
    ("Australia/Lord_Howe", "2027-04-03T15:00"),
    ("America/Havana", "2027-03-14T05:00"),  # midnight is skipped
    ("America/Havana", "2027-11-07T05:00"),  # midnight comes twice
    ("America/Santiago", "2027-04-04T03:00"),  # from midnight back into the day before
    ("America/Nuuk", "2027-03-28T01:00"),  # the day's last hour is skipped
    ("Pacific/Apia", "2011-12-30T10:00"),  # a whole day is skipped
]


@cache
def first_moments(zone, change):
    """For each local minute, the first moment at which the wall clock has reached it."""
    moment, found = utc(change) - timedelta(days=2), {}
    local = moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
    for _ in range(16 * 24 * 60):
        while local <= moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None):
            found[local] = moment
            local += MINUTE
        moment += MINUTE
    return found


@dataclass
class Owed:
    times: list[datetime]
    tokens: int
    skips: bool


class Calendar:
    """Drives a broker, and works out on its own what the log and the budget must hold."""

    def __init__(self, broker, zone, change, budget_zone):
        self.broker, self.agent, self.now = broker, broker.join("ann"), broker.clock.now
        self.zone, self.moments = zone, first_moments(zone, change)
        self.near_change = utc(change).astimezone(ZoneInfo(zone)).replace(tzinfo=None)
        self.budget_zone = ZoneInfo(budget_zone)
        self.owed, self.spent, self.expected = {}, Counter(), []

    def day(self, moment):
        return moment.astimezone(self.budget_zone).date()

    def reserved(self, but=None):
        days = Counter()
        for owed in (each for hook, each in self.owed.items() if hook != but):
            for moment in owed.times:
                days[self.day(moment)] += owed.tokens
        return days

    def plan(self, shape):
        if isinstance(shape, int):
            local = self.near_change + shape * MINUTE
            schedule, times = {"at": local.isoformat()}, {self.moments[local]}
            count = 1
        else:
            minutes, hours, count = shape
            line = " ".join(",".join(map(str, sorted(each))) for each in (minutes, hours))
            schedule = {"cron": f"{line} * * *", "max_runs": count}
            times = {m for t, m in self.moments.items() if t.minute in minutes and t.hour in hours}
        to_come = sorted(each for each in times if each > self.now())[:count]
        return schedule | {"timezone": self.zone}, to_come

    def admits(self, send, times, tokens, moved=None):
        taken = self.reserved(but=moved) + self.spent
        needed = Counter(map(self.day, times))
        fits = all(taken[day] + count * tokens <= DAILY for day, count in needed.items())
        if times and fits:
            return send()
        with pytest.raises(Refusal, match="over_budget" if times else "invalid_schedule"):
            send()
        return None

    def schedule(self, shape, tokens, missed):
        schedule, times = self.plan(shape)
        schedule["missed"] = missed
        if hook := self.admits(
            lambda: remind(self.agent, schedule, "ann", token_estimate=tokens), times, tokens
        ):
            self.owed[hook] = Owed(times, tokens, missed == "skip")

    def move(self, shape):
        if hook := next((hook for hook, owed in self.owed.items() if owed.times), None):
            schedule, times = self.plan(shape)
            tokens = self.owed[hook].tokens
            if self.admits(lambda: self.agent.reschedule_hook(hook, schedule), times, tokens, hook):
                self.owed[hook].times = times

    def settle(self, late):
        for hook, owed in self.owed.items():
            if passed := [each for each in owed.times if each <= self.now()]:
                del owed.times[: len(passed)]
                fires = not (late and owed.skips)
                self.spent[self.day(passed[-1])] += owed.tokens * fires
                self.expected.append((hook, self.now(), passed[-1], len(passed), fires, late))
        drain(self.agent)

    def run(self, minutes):
        end = self.now() + minutes * MINUTE
        due = {each for owed in self.owed.values() for each in owed.times if each <= end}
        for moment in sorted(due | {end}):
            advance_to(self.broker, moment - timedelta(milliseconds=1))
            advance_to(self.broker, moment)
            self.settle(late=False)

    def sleep(self, minutes, restart):
        # The odd second keeps waking apart from any due time.
        if restart:
            self.broker.restart(down_seconds=minutes * 60 + 1)
        self.broker.sleep(0 if restart else minutes * 60 + 1)
        self.settle(late=True)

    def check_budget(self):
        reserved, today = self.reserved(), self.day(self.now())
        days = (day for day in reserved + self.spent if day >= today)
        assert used(self.agent) == {f"{d:%m-%d}": (reserved[d], self.spent[d]) for d in days}

    def logged(self):
        for event in every(self.broker.owner.replay):
            if event.kind in ("hook_fired", "hook_skipped"):
                body, fired = event.body, event.kind == "hook_fired"
                due, count = (
                    datetime.fromisoformat(body["due_at"]),
                    body.get("missed_runs", 0) + fired,
                )
                yield event.hook_id, event.created_at, due, count, fired, body.get("late", True)


def any_shape(random):
    """Minutes from the clock change for `at`, or a cron line's minutes, hours and runs."""
    if random.random() < 0.25:
        return random.choice([-61, -60, -30, -15, -1, 0, 15, 59, 60])
    minutes = {random.choice([0, 15, 30]), random.choice([0, 0, 59])}
    hours = set(random.sample([23, 0, 1, 2, 3], random.randint(2, 4)))
    return minutes, hours, random.randint(3, 9)


def any_steps(random):
    """Hypothesis draws only the seed: its own first examples are too tame, and each is costly."""
    for _ in range(4):
        for _ in range(2):
            tokens, missed = random.choice([2000, 2000, 5000]), random.choice(["fire_once", "skip"])
            yield "schedule", any_shape(random), tokens, missed
        if random.random() < 0.3:
            yield "move", any_shape(random)
        minutes = random.choice([29, 60, 95, 150, 1440])
        yield random.choice([("run", minutes), ("sleep", minutes, random.random() < 0.4)])
    yield "run", 8 * 1440


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@seed(2027)
@settings(max_examples=4, database=None, deadline=None)
@given(number=st.integers())
def test_no_run_is_early_doubled_or_dropped_and_no_day_is_overdrawn(
    tmp_path_factory, zone, change, number
):
    random = Random(f"{zone} {change} {number}")
    before, after = (utc(change) + each * MINUTE for each in (-1, 0))
    assert len({each.astimezone(ZoneInfo(zone)).utcoffset() for each in (before, after)}) == 2
    clock = ManualClock(after - timedelta(hours=random.choice([2, 3, 25])))
    budget_zone = random.choice([zone, zone, "Asia/Kathmandu"])
    settings_text = config(timezone=budget_zone, daily_tokens=DAILY)
    broker = HostedBroker(tmp_path_factory.mktemp("calendar"), settings_text, clock).start()
    try:
        calendar = Calendar(broker, zone, change, budget_zone)
        for name, *arguments in any_steps(random):
            note(f"{clock.now()} {name} {arguments}")
            getattr(calendar, name)(*arguments)
            calendar.check_budget()
        assert sorted(calendar.logged()) == sorted(calendar.expected)
        assert calendar.agent.hooks(status="active").items == []
    finally:
        broker.stop()
    assert broker.verify().ok
