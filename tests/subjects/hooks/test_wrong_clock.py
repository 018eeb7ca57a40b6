"""A clock that leaps ahead, and is put right."""

import pytest

from intentd.kernel import timekeeper
from tests.console.visitor import Visitor
from tests.subjects.hooks.scheduling import (
    DAY,
    HOUR,
    advance_to,
    follow_up,
    remind,
    runs,
    used,
    utc,
    when,
)
from tests.subjects.hooks.test_kinds import open_task
from tests.subjects.waking.turns import is_woken, open_window, read_inbox, take_turn
from tests.support.observing import drain, eventually

DAILY = {"cron": "0 6 * * *"}


@pytest.fixture(params=["running", "restarted"])
def leap(request, broker):
    """Four seconds at the wrong time."""

    def leap(seconds=60 * DAY, meanwhile=lambda: None):
        broker.sleep(seconds)
        meanwhile()
        broker.advance(4)
        if request.param == "restarted":
            broker.restart(down_seconds=-seconds)
            broker.advance(0)
        else:
            broker.sleep(-seconds)
        assert broker.verify().ok

    return leap


def days_of_runs(broker, hook, *readers, days=5):
    before = len(runs(broker, hook))
    for day in range(5, 5 + days):
        advance_to(broker, utc(f"2027-01-{day:02}T06:00"))
        drain(*readers)
    return [run.created_at.day for run in runs(broker, hook)[before:]]


@pytest.mark.parametrize("missed", ["fire_once", "skip"])
@pytest.mark.parametrize(
    ("end", "days"),
    [
        ({"max_runs": 200}, [5, 6, 7, 8, 9]),
        ({"max_runs": 3}, [5, 6, 7]),
        ({"until": "2027-01-06"}, [5, 6]),
    ],
)
def test_a_daily_hook_runs_tomorrow_and_keeps_its_runs(broker, ann, leap, end, days, missed):
    hook = follow_up(ann, DAILY | end | {"missed": missed})
    leap()
    assert days_of_runs(broker, hook, ann) == days


@pytest.mark.parametrize("seconds", [2 * HOUR + 300, 3 * DAY, 3650 * DAY])
def test_a_leap_of_any_length(broker, ann, leap, seconds):
    hook = remind(ann, {"cron": "*/15 * * * *", "max_runs": 50})
    leap(seconds, meanwhile=lambda: broker.advance(900))
    assert ann.hook(hook).next_run_at == utc("2027-01-04T09:30")


def test_a_reminder_comes_again_at_its_time_but_a_task_is_not_opened_twice(broker, ann, bob, leap):
    tomorrow = {"at": "2027-01-05T06:00"}
    reminder, once = remind(ann, tomorrow), open_task(ann, tomorrow)
    thrice = open_task(ann, DAILY | {"max_runs": 3})
    leap()
    assert days_of_runs(broker, reminder, bob) == [5]
    assert [ann.hook(each).runs for each in (once, thrice)] == [1, 3]


def test_a_condition_is_awaited_again(broker, ann, held, leap):
    hook = remind(ann, when(task_id=held, status="cancelled"))
    leap()
    ann.cancel_task(held)
    broker.advance(0)
    assert len(runs(broker, hook)) == 1


def test_the_early_run_is_paid_today_and_later_days_are_reserved_again(broker, ann, leap):
    follow_up(ann, DAILY | {"max_runs": 2})
    leap()
    reserved = {"01-05": (2000, 0), "01-06": (2000, 0)}
    assert used(ann) == {"01-04": (0, 2000)} | reserved
    drain(ann)
    ann.report_usage(input_tokens=70)
    assert used(ann) == {"01-04": (0, 70)} | reserved
    follow_up(ann)


@pytest.mark.parametrize("ending", ["cancel", "revoke", "end its task"])
def test_what_was_ended_on_purpose_stays_ended(broker, ann, held, leap, ending):
    schedule = DAILY | {"max_runs": 200 if ending == "cancel" else 2}
    hook = remind(ann, schedule, task_id=held)
    ends = {
        "cancel": lambda: ann.cancel_hook(hook),
        "revoke": lambda: broker.owner.revoke_tokens("ann"),
        "end its task": lambda: ann.cancel_task(held),
    }
    leap(meanwhile=ends[ending])
    assert days_of_runs(broker, hook) == []


@pytest.mark.parametrize("behind", [2 * DAY, 60 * DAY])
def test_a_clock_that_is_behind_for_a_moment_repeats_nothing(broker, ann, leap, behind):
    hook = remind(ann, DAILY | {"max_runs": 4})
    for _ in range(4):
        broker.sleep(DAY)
    leap(-behind)
    assert (ann.hook(hook).status, ann.hook(hook).runs) == ("completed", 4)


def test_a_window_that_was_woken_meanwhile_can_be_woken_again(broker, ann, leap):
    window = open_window(broker, "dan")

    def turn():
        ann.send_message("Look", to="dan")
        assert is_woken(window)
        window.signal("turn_started")

    leap(meanwhile=turn)
    broker.advance(300)
    ann.send_message("Look again", to="dan")
    assert is_woken(window)
    read_inbox(window)
    window.signal("turn_ended")
    assert not take_turn(window)


def test_a_window_that_closed_meanwhile_retires_in_the_usual_time(broker, leap):
    window = open_window(broker, "dan")
    leap(meanwhile=lambda: (window.signal("session_ended"), broker.advance(1)))
    broker.advance(DAY)
    assert "participant_retired" in [event.kind for event in broker.owner.replay().items]


def test_a_sign_in_outlasts_it(broker, leap):
    visitor = Visitor(broker, broker.owner)
    leap(meanwhile=broker.owner.console_link)
    assert visitor.get().status == 200


@pytest.mark.parametrize("restart", [False, True])
def test_after_a_long_gap_what_is_overdue_waits_for_the_clock_to_be_put_right(
    broker, ann, monkeypatch, restart
):
    monkeypatch.setattr(timekeeper, "_DOUBT_SECONDS", 3600, raising=False)
    ann.request_approval("Deploy", ttl_seconds=DAY)
    hook = open_task(ann, to={"participants": ["owner"]})
    if restart:
        broker.restart(down_seconds=60 * DAY)
    else:
        broker.clock.sleep(60 * DAY)

    def a_new_hook_fires():
        marker = remind(broker.owner, {"after_seconds": 1})
        broker.clock.advance(1)
        return lambda: broker.owner.hook(marker).status == "completed"

    eventually(lambda: broker.core.timekeeper._gap_ended_at)
    eventually(a_new_hook_fires())
    broker.sleep(-60 * DAY)
    assert (ann.approval("a-1").status, ann.hook(hook).runs) == ("pending", 0)


def test_if_the_gap_was_real_they_fire_after_that_wait(broker, ann, monkeypatch):
    monkeypatch.setattr(timekeeper, "_DOUBT_SECONDS", 0.1, raising=False)
    hook = remind(ann)
    broker.clock.sleep(60 * DAY)
    eventually(lambda: ann.hook(hook).status == "completed")
