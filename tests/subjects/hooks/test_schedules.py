from datetime import timedelta

import pytest

from tests.subjects.hooks.scheduling import advance_to, config, remind, runs, utc
from tests.support.observing import last_event_id

CHICAGO = {"timezone": "America/Chicago"}

# A schedule, and every run that it has, in UTC of 2027.
SCHEDULES = {
    "relative": ({"after_seconds": 90.5}, ["01-04T09:01:30.5"]),
    "offset": ({"at": "2027-01-05T08:00+05:45"}, ["01-05T02:15"]),
    "offset beats zone": ({"at": "2027-01-05t08:00z", **CHICAGO}, ["01-05T08:00"]),
    "local": ({"at": "2027-05-06T10:00", **CHICAGO}, ["05-06T15:00"]),
    "loose zone": ({"at": "2027-01-05 08:00", "timezone": "america/new york"}, ["01-05T13:00"]),
    "skipped time": ({"at": "2027-03-14T02:30", **CHICAGO}, ["03-14T08:00"]),
    "repeated time": ({"at": "2027-11-07T01:30", **CHICAGO}, ["11-07T06:30"]),
    "max_runs": ({"cron": "0 9 * * *", "max_runs": 2}, ["01-05T09:00", "01-06T09:00"]),
    "until a run": (
        {"cron": "@daily", "until": "2027-01-06T00:00"},
        ["01-05T00:00", "01-06T00:00"],
    ),
    "until a day": ({"cron": "0 22 * * *", "until": "2027-01-05"}, ["01-04T22:00", "01-05T22:00"]),
    "earlier end": ({"cron": "@weekly", "until": "2027-01-11", "max_runs": 9}, ["01-10T00:00"]),
    "month's end": ({"cron": "0 0 L * *", "max_runs": 2}, ["01-31T00:00", "02-28T00:00"]),
    "day or weekday": ({"cron": "0 0 6 * fri", "max_runs": 2}, ["01-06T00:00", "01-08T00:00"]),
    "cron in a gap": (
        {"cron": "0,30 2 14,15 3 *", "max_runs": 2, **CHICAGO},
        ["03-14T08:00", "03-15T07:00"],
    ),
    "cron in a fold": (
        {"cron": "30 1 7,8 11 *", "max_runs": 2, **CHICAGO},
        ["11-07T06:30", "11-08T07:30"],
    ),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_hook_runs_exactly_when_its_preview_says(broker, ann, name):
    schedule, times = SCHEDULES[name]
    moments = [utc(f"2027-{each}") for each in times]
    before = last_event_id(broker)
    assert ann.preview_schedule(schedule).times == moments
    assert last_event_id(broker) == before

    hook = remind(ann, schedule)
    for moment in moments:
        assert ann.hook(hook).next_run_at == moment
        advance_to(broker, moment - timedelta(milliseconds=1))
        advance_to(broker, moment)
    assert [run.created_at for run in runs(broker, hook)] == moments
    assert ann.hook(hook).status == "completed"


def test_a_time_with_no_zone_is_in_the_brokers(start_broker):
    owner = start_broker(config(timezone="Asia/Shanghai")).owner
    hook = owner.hook(remind(owner, {"at": "2027-01-05T08:00"}))
    assert (hook.next_run_at, hook.timezone) == (utc("2027-01-05T00:00"), "Asia/Shanghai")


def test_a_preview_needs_no_end_and_starts_where_it_is_told(broker, ann):
    asked = {"schedule": {"cron": "0 0 29 2 *", **CHICAGO}, "from": "2030-01-01T00:00:00Z"}
    shown = broker.http("POST", "/hooks/preview", asked | {"count": 2}, token=ann.token).json
    assert shown["times"] == ["2032-02-29T06:00:00Z", "2036-02-29T06:00:00Z"]
    assert shown["local_times"][0] == "2032-02-29T00:00:00-06:00"
