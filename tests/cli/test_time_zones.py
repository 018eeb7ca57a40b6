"""A time of day is read in the zone that TZ gives, however it is written."""

import pytest

JULY = ("hook", "preview", "--at", "2027-07-01 12:00")


@pytest.mark.parametrize(
    ("setting", "utc"),
    [
        ("Asia/Tokyo", "03:00"),
        (":Asia/Tokyo", "03:00"),
        ("JST-9", "03:00"),
        ("UTC+3", "15:00"),
        ("IST-5:30", "06:30"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "10:00"),
        ("CET-1CEST", "10:00"),
        (":Europe/Paris", "10:00"),
        ("<+0330>-3:30", "08:30"),
        ("XYZ-3:20", "08:40"),
        ("AAA-1BBB,M4.1.0,M9.1.0", "10:00"),
        ("", "12:00"),
    ],
)
def test_a_name_or_a_posix_rule(intentd, broker, setting, utc):
    said = intentd(*JULY, "--json", env={"TZ": setting})
    assert f'"2027-07-01T{utc}:00Z"' in said


@pytest.mark.parametrize(("setting", "advice"), [("Asia/Tokio", "Asia/Tokyo"), ("/no/file", "TZ")])
def test_what_is_no_zone_is_said_to_be_taken_for_utc(intentd, broker, setting, advice):
    out, err = intentd.run(*JULY, env={"TZ": setting})
    assert "12:00 UTC" in out
    assert "Using UTC" in err
    assert advice in err
