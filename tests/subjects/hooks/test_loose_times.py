from zoneinfo import ZoneInfo

import pytest

from intentd.cli.loose_times import parse_moment
from tests.subjects.hooks.scheduling import utc

ZONE = ZoneInfo("America/Chicago")
MONDAY_AT_TEN = utc("2027-01-04T16:00")

UNDERSTOOD = {
    "2027-01-05T09:00": (
        *("tomorrow 9:00", " Tomorrow, at 9AM ", "9:00", "9 a.m. tomorrow", "tue 09:00"),
        *("5 jan 9:00", "January 5th 9am", "2027-01-05 9:00", "2027-01-05T09:00", "明天9:00"),
        *(
            "明天 \uff19\uff1a\uff10\uff10",
            "2027年1月5日 9:00",
            "2027-01-05T15:00Z",
            "2027-01-05 16:00 +01:00",
        ),
    ),
    "2027-01-04T12:00": ("noon", "12pm", "today 12:00", "in 2h", "+120m"),
    "2027-01-05T00:00": ("midnight", "12am"),
    "2027-01-08T14:30": ("friday 2:30pm", "this fri at 14:30"),
    "2027-01-11T09:00": ("monday 9:00",),
    "2028-01-03T08:00": ("3 jan 8:00",),
    "2028-02-29T08:00": ("29 feb 8:00",),
    "2027-03-14T03:00": ("14 march 2:30",),
}
REFUSED = {
    "tomorrow 9": "morning or evening",
    "9.30": "morning or evening",
    "tomorrow": "time of day",
    "monday 11:00": "today or in a week",
    "next friday 9:00": "two weeks",
    "5/1 9:00": "day/month",
    "friday midnight": "start or end",
    "13pm": "1 to 12",
    "25:00": "hour",
    "31 feb 9:00": "day",
    "tomorrow 9:00 10:00": "not a time",
    "tomorrow 9:00 pst": "not a time",
    "tomorrow afternoon": "not a time",
    "": "not a time",
    "in a while": "duration",
}


@pytest.mark.parametrize(
    ("typed", "local"), [(typed, local) for local, forms in UNDERSTOOD.items() for typed in forms]
)
def test_a_loose_time_is_understood(typed, local):
    found = parse_moment(typed, MONDAY_AT_TEN, ZONE).astimezone(ZONE)
    assert f"{found:%Y-%m-%dT%H:%M}" == local


@pytest.mark.parametrize("typed", REFUSED)
def test_a_doubtful_time_is_refused_with_the_cause(typed):
    with pytest.raises(ValueError, match=REFUSED[typed]):
        parse_moment(typed, MONDAY_AT_TEN, ZONE)


def test_until_a_day_means_through_that_day():
    assert parse_moment("friday", MONDAY_AT_TEN, ZONE, day_end=True) == utc("2027-01-09T05:59:59")
