"""Hooks that fire while no window is open."""

import pytest

from tests.subjects.hooks.scheduling import DAY, HOUR, follow_up, hourly, remind
from tests.subjects.hooks.test_kinds import open_task
from tests.subjects.waking.turns import open_window
from tests.support.observing import drain


@pytest.mark.parametrize("closed_window", [False, True])
@pytest.mark.parametrize("to", [{"roles": ["coder"]}, {"broadcast": True}])
def test_a_task_waits_for_the_first_window_that_matches(broker, to, closed_window):
    if closed_window:
        open_window(broker, "old").signal("session_ended")
    hook = open_task(broker.owner, to=to)
    broker.advance(HOUR)
    assert broker.owner.hook(hook).status == "completed"
    new = open_window(broker, "new")
    assert [item.task_id for item in new.inbox().items] == ["t-1"]
    new.accept_task("t-1")


def test_a_waiting_task_stays_in_its_project(broker, ann, eve):
    open_task(ann)
    broker.advance(HOUR)
    assert (ann.task("t-1").status, eve.inbox().items) == ("open", [])


def test_a_closed_window_does_not_end_a_recurring_task(broker):
    open_window(broker, "old").signal("session_ended")
    hook = open_task(broker.owner, {"cron": "*/10 * * * *", "max_runs": 6})
    for _ in range(6):
        broker.advance(600)
    assert broker.owner.hook(hook).status == "completed"
    assert len(open_window(broker, "new").inbox().items) == 6


def test_a_reminder_for_a_closed_window_shows_as_work_left_and_can_be_adopted(broker, intentd):
    open_window(broker, "old").signal("session_ended")
    remind(broker.owner, {"after_seconds": DAY}, target="old")
    broker.advance(DAY / 2)
    broker.advance(DAY / 2)
    new = open_window(broker, "new")
    assert "old has closed with work left" in intentd("status")
    intentd("--as", "owner", "adopt", "old", "--into", "new")
    assert "Interview" in str(new.inbox().items)


def test_status_shows_a_failed_hook_for_a_day_and_while_it_is_unread(broker, ann, bob, intentd):
    follow_up(ann)
    broker.advance(HOUR)
    broker.advance(HOUR)
    assert "ann never acked it" in intentd("status").partition("Needs a look")[2]
    assert bob.status().failed_runs == []
    drain(ann)
    assert [each.hook_id for each in ann.status().failed_runs] == ["h-1"]
    broker.advance(DAY)
    assert (len(ann.status().failed_runs), len(broker.owner.status().failed_runs)) == (0, 1)


def test_status_shows_a_failed_run_until_one_succeeds(broker, ann, intentd):
    follow_up(ann, hourly(5))
    broker.advance(HOUR)
    broker.advance(HOUR)
    assert "ann did not ack the run" in intentd("status")
    drain(ann)
    assert "did not ack" not in intentd("status")
