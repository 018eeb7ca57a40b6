import pytest

from tests.subjects.hooks.scheduling import (
    DAY,
    HOUR,
    advance_to,
    config,
    follow_up,
    hourly,
    remind,
    runs,
    used,
    utc,
)
from tests.support.observing import eventually


def test_a_daily_hook_ignores_a_restart_and_catches_up_once_after_three_days_off(broker, ann):
    hook = remind(ann, {"cron": "0 6 * * *", "max_runs": 30})
    advance_to(broker, utc("2027-01-05T06:00"))
    advance_to(broker, utc("2027-01-05T17:20"))
    broker.restart()
    broker.advance(0)
    assert ann.hook(hook).next_run_at == utc("2027-01-06T06:00")

    broker.restart(down_seconds=3 * DAY)
    broker.advance(0)
    found = [(run.body["late"], run.body.get("missed_runs", 0)) for run in runs(broker, hook)]
    assert found == [(False, 0), (True, 2)]
    assert ann.hook(hook).next_run_at == utc("2027-01-09T06:00")


def test_skip_records_what_it_passed_over_and_gives_its_tokens_back(broker, ann):
    hook = follow_up(ann, hourly(4, missed="skip"))
    broker.sleep(2.5 * HOUR)
    assert runs(broker, hook) == []
    assert "skipped 2" in ann.hook(hook).reason
    assert used(ann) == {"01-04": (4000, 0)}
    broker.advance(0.5 * HOUR)
    assert [run.body["late"] for run in runs(broker, hook)] == [False]


def test_a_skipped_last_run_cancels_the_hook_and_its_author_hears(broker, ann):
    hook = follow_up(ann, {"after_seconds": 60, "missed": "skip"})
    broker.sleep(HOUR)
    [item] = ann.inbox().items
    assert (item.kind, item.hook_id) == ("hook_cancelled", hook)
    assert "missed" in item.body["reason"]


@pytest.mark.parametrize(("missed", "count"), [("fire_once", 1), ("skip", 0)])
def test_a_year_of_missed_minutes_is_one_step(broker, missed, count):
    hook = remind(broker.owner, {"cron": "* * * * *", "max_runs": 500_000, "missed": missed})
    broker.sleep(400 * DAY)
    assert [run.body["missed_runs"] for run in runs(broker, hook)] == [499_999] * count
    assert broker.owner.hook(hook).status == ("completed" if count else "cancelled")


def test_a_clock_that_is_set_back_fires_nothing_again(broker, ann):
    hook = remind(ann, hourly(3))
    broker.advance(HOUR)
    broker.sleep(-HOUR)
    broker.advance(HOUR)
    assert len(runs(broker, hook)) == 1


SERVE_AN_HOUR_AGO = """
import runpy
from datetime import UTC, datetime, timedelta
from intentd.kernel.clock import WallClock
WallClock.now = lambda _: datetime.now(UTC) - timedelta(hours=1)
runpy.run_module("intentd", run_name="__main__")
"""


def test_a_hook_fires_once_when_its_broker_was_killed_before_it_was_due(spawned):
    spawned.home.create()
    spawned.home.config.write_text(config())
    process = spawned.script(SERVE_AN_HOUR_AGO, "serve", "--port", "0")
    assert "http://" in process.stdout.readline(), process.stderr.read()
    owner = spawned.client()
    hook = remind(owner, {"after_seconds": HOUR / 2})
    assert owner.hook(hook).runs == 0
    process.kill()
    process.wait()

    for _ in range(2):
        process, owner = spawned.serve(), spawned.client()
        [item] = owner.inbox(wait=30).items
        assert (item.hook_id, item.body["late"]) == (hook, True)
        # Timers fire in order, so a second run would come before this later one.
        marker = remind(owner, {"after_seconds": 0.001}, target=spawned.client("bob").name)
        eventually(lambda owner=owner, marker=marker: owner.hook(marker).status == "completed")
        assert owner.hook(hook).runs == 1
        process.kill()
        process.wait()
    assert spawned.verify().ok
