"""Cron lines and zones, as people and machines write them."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from zoneinfo import ZoneInfo

import pytest

from intentd.subjects.hooks.rules.cron import Cron
from intentd.zones import zone_named
from tests.console.visitor import Visitor
from tests.subjects.hooks.scheduling import config, remind, runs, utc

ZONES = files("tzdata") / "zoneinfo"


def runs_in_a_year(line):
    start = datetime(2027, 1, 1, tzinfo=UTC)
    return list(Cron(line, ZoneInfo("UTC")).runs(start, start + timedelta(days=365)))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("* Mon-Sun", "* 1-7"),
        ("* fri-sun", "* 5,6,7"),
        ("* SAT-SUN", "* 6,7"),
        ("* Fri-Mon", "* 5,6,0,1"),
        ("* 6-0", "* 6,0"),
        ("* 7-2", "* 0,1,2"),
        ("* Sun-Sun", "* 0"),
        ("* Mon-Sun/2", "* 1,3,5,7"),
        ("* Sat-Tue/2", "* 6,1"),
        ("* Wed,Sat-Sun", "* 3,6,0"),
        ("* Mon, Wed", "* 1,3"),
        ("* Monday-Friday", "* 1-5"),
        ("* Tues,Thurs,Sunday", "* 2,4,0"),
        ("* Friday#2", "* 5#2"),
        ("Nov-Feb *", "11,12,1,2 *"),
        ("October-March/2 *", "10,12,2 *"),
        ("Sept,July *", "7,9 *"),
    ],
)
def test_names_and_ranges_that_wrap(written, meant):
    assert runs_in_a_year(f"15 7 * {written}") == runs_in_a_year(f"15 7 * {meant}") != []


@pytest.mark.parametrize("fields", ["* Mo", "* Mondey", "* 8-1", "13-2 *", "5-0 *", "* Fri-Mon/0"])
def test_what_is_no_day_or_month_is_refused(fields):
    with pytest.raises(ValueError, match="not valid"):
        runs_in_a_year(f"15 7 * {fields}")


# Prints the days of two years on which our zone, opened by its key, differs from the C library.
COMPARE = """
import time
from datetime import datetime
from intentd.zones import machine_zone, zone_named
zone = zone_named(machine_zone().key)
noons = range(1798804800, 1798804800 + 730 * 86400, 86400)
ours = {t: datetime.fromtimestamp(t, zone).timetuple()[:6] for t in noons}
print([t for t in noons if ours[t] != time.localtime(t)[:6]])
"""


def differences(setting):
    environment = os.environ | {"TZ": setting, "TZDIR": str(ZONES)}
    done = subprocess.run(
        [sys.executable, "-c", COMPARE], env=environment, capture_output=True, text=True, check=True
    )
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    "setting",
    [
        *("CET-1CEST", "CET-1CEST-2", "CET-1CEST,M3.5.0/2,M10.5.0/3", "EST5EDT", "UTC0", "GMT+3"),
        *("JST-9", "<+0330>-3:30", "NPT-5:45", "LMT-0:09:21", "NZST-12NZDT,M9.5.0,M4.1.0/3"),
        *("AAA3BBB,J60,J300", "AAA3BBB,100,300", "<-02>2<-01>,M3.5.0/-1,M10.5.0/0"),
        *(":Europe/Paris", f"{ZONES}/Asia/Tehran", f":{ZONES}/Europe/Dublin"),
    ],
)
def test_the_zone_agrees_with_the_machines_clock(setting):
    assert differences(setting) == "[]\n"


@pytest.mark.parametrize("name", ["localtime", "zoneinfo/Etc/UTC"])
def test_a_zones_file_under_another_name(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(ZONES / "Australia/Sydney", tmp_path / name)
    assert differences(f":{tmp_path / name}") == "[]\n"


@pytest.mark.parametrize("typed", ["UTC+3", "GMT-5", "CET+1", "AAA99BBB", "AAA1BBB,M13.1.0,M1.1.0"])
def test_a_typed_offset_whose_sign_is_in_doubt_or_a_bad_rule_is_refused(typed):
    with pytest.raises(ValueError, match="not a time zone"):
        zone_named(typed)


def test_a_rule_serves_as_the_brokers_zone_through_a_restart(start_broker, intentd):
    broker = start_broker(config(timezone="<+0330>-3:30"))
    hook = remind(broker.owner, {"cron": "0 13 * * Mon-Sun", "max_runs": 2})
    broker.restart()
    assert "today 13:00" in Visitor(broker, broker.owner).get("/schedule").words
    assert "13:00 <+0330>-3:30 (09:30Z)" in intentd("hook", "show", hook)
    broker.advance(1800)
    assert [run.created_at for run in runs(broker, hook)] == [utc("2027-01-04T09:30")]
