"""Schedules, cron lines, zones and the times that people type."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from intentd.cli.loose_times import parse_moment
from intentd.protocol.problems import Refusal
from intentd.settings import HookSettings
from intentd.subjects.hooks.rules import schedules
from intentd.subjects.hooks.rules.cron import Cron
from intentd.zones import moment_of, zone_named
from tests.proof import effort
from tests.proof.parsers.mangling import json_values, mangled, soup

fuzz = effort.examples(60, 5000)

SETTINGS = HookSettings(timezone="Europe/Paris")
# Changes of an hour, of half an hour, of two hours, and at midnight.
NAMES = ["UTC", "America/New_York", "Australia/Lord_Howe", "Antarctica/Troll", "America/Santiago"]
zones = st.sampled_from(NAMES).map(ZoneInfo)
local_times = st.integers(0, 2 * 365 * 24 * 4).map(
    lambda quarters: datetime(2027, 1, 1) + timedelta(minutes=15 * quarters)  # noqa: DTZ001
)
moments = local_times.map(lambda local: local.replace(tzinfo=UTC))

cron_field = st.just("*") | soup(*"*/-,#LW?0157", "31", "59", "mon", "feb", "9" * 30, "²", most=4)
cron_lines = st.lists(cron_field, min_size=5, max_size=5).map(" ".join)
written = st.datetimes(timezones=st.none() | zones).map(datetime.isoformat)
seconds = st.floats(allow_nan=False, allow_infinity=False) | st.integers(1, 10**6)
triggers = {"at": written | mangled(written), "after_seconds": seconds, "cron": cron_lines}
triggers["when"] = json_values | st.just({"task_id": "t-1"})
ends = {"until": written, "for_seconds": seconds, "max_runs": st.integers(0, 2**70)}


def one_field_of(fields):
    return st.one_of(st.fixed_dictionaries({name: value}) for name, value in fields.items())


any_schedule = st.builds(
    lambda *parts: {name: value for part in parts for name, value in part.items()},
    one_field_of(triggers),
    st.just({}) | one_field_of(ends),
    st.just({}) | one_field_of({"timezone": st.sampled_from(NAMES)}),
)


@fuzz
@given(any_schedule | json_values, moments)
def test_a_schedule_is_refused_or_runs_between_now_and_the_horizon(given_, now):
    try:
        timing, first = schedules.resolve(given_, now, SETTINGS, None)
    except Refusal as refusal:
        assert refusal.code == "invalid_schedule"
        return
    horizon = now + timedelta(days=SETTINGS.horizon_days)
    assert now <= (first or timing.until) <= (timing.until or first) <= horizon
    assert schedules.preview(given_, now, 1, SETTINGS)[0] == ([first] if first else [])


@fuzz
@given(any_schedule, st.datetimes(timezones=st.just(UTC)))
def test_a_preview_from_any_moment_is_refused_or_in_order(given_, start):
    try:
        times, _ = schedules.preview(given_, start, 5, SETTINGS)
    except Refusal as refusal:
        assert refusal.code == "invalid_schedule"
        return
    assert all(start <= earlier < later for earlier, later in pairwise(times))


def some(most):
    return st.sets(st.integers(0, most), min_size=1, max_size=4)


@fuzz
@given(some(59), some(23), some(6), zones, moments)
def test_cron_runs_are_those_found_by_trying_every_day(minutes, hours, weekdays, zone, after):
    minute, hour, weekday = (",".join(map(str, each)) for each in (minutes, hours, weekdays))
    cron, until = Cron(f"{minute} {hour} * * {weekday}", zone), after + timedelta(days=60)
    days = (after.replace(tzinfo=None) + timedelta(days=n) for n in range(-2, 63))
    tried = {
        moment_of(day.replace(hour=h, minute=m), zone)
        for day in days
        if day.isoweekday() % 7 in weekdays
        for h in hours
        for m in minutes
    }
    expected = sorted(each for each in tried if after < each <= until)
    assert list(cron.runs(after, until)) == expected
    assert cron.last(after, until) == (len(expected), expected[-1])
    assert sum(cron.runs_by_day(after, until, SETTINGS.zone).values()) == len(expected)
    shortest = min(later - earlier for earlier, later in pairwise(expected))
    assert cron.shortest_gap_seconds(after, until) == shortest.total_seconds()


@fuzz
@given(mangled(st.sampled_from(NAMES)) | st.text())
def test_a_zone_is_the_one_named_or_is_refused(typed):
    try:
        zone = zone_named(typed)
    except ValueError as error:
        assert "is not a time zone" in str(error)
    else:
        assert zone.key.casefold() == typed.strip().casefold().replace(" ", "_")


FORMS = ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S", "%d %b %Y %H:%M", "%B %d, %Y at %I:%M %p"]
FORMS += ["%I:%M%p on %d %B %Y", "%Y年%m月%d日 %H:%M"]


@fuzz
@given(local_times, st.sampled_from(FORMS), st.sampled_from([str, str.upper]), zones, moments)
def test_a_time_that_is_spelt_out_is_read_back(local, form, case, zone, now):
    assert parse_moment(case(local.strftime(form)), now, zone) == moment_of(local, zone)


WORDS = soup(
    *("in ", "+", "next ", "this ", "tomorrow ", "fri ", "feb ", "29 ", "31st ", "noon", "明天"),
    *("9", "12", ":00", ":61", "pm", " ", "2h", "1e9d", "0000", "9999-12-31 ", "0001-01-01 "),
    *("2027-01-05", "T08:00", "23:59", "Z", "+23:59", "-99", ".5", "٣"),
    most=5,
)
spelt = st.builds(datetime.strftime, local_times, st.sampled_from([*FORMS, "%Y-%m-%d %H:%M+02"]))


@fuzz
@given(WORDS | mangled(spelt, WORDS), zones, moments, st.booleans())
def test_any_other_time_is_a_moment_or_is_refused_with_what_was_typed(typed, zone, now, day_end):
    try:
        moment = parse_moment(typed, now, zone, day_end=day_end)
    except ValueError as error:
        assert str(error).startswith(repr(typed[:100]))
    else:
        assert datetime.fromisoformat(moment.isoformat()).utcoffset() is not None
