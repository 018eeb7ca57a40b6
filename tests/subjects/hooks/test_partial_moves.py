"""A move changes only what it names."""

import pytest

from tests.subjects.hooks.scheduling import DAY, HOUR, follow_up, rejected, remind, used, utc
from tests.support.observing import drain

THREE_IN_TOKYO = {"cron": "0 6 * * *", "max_runs": 3, "timezone": "Asia/Tokyo"}


def test_a_new_line_keeps_the_zone_and_the_runs_left(broker, ann):
    hook = follow_up(ann, THREE_IN_TOKYO)
    broker.advance(12 * HOUR)
    drain(ann)
    ann.reschedule_hook(hook, {"cron": "0 12 * * 1"})
    assert used(ann) == {"01-04": (0, 2000), "01-11": (2000, 0), "01-18": (2000, 0)}
    assert ann.hook(hook).next_run_at == utc("2027-01-11T03:00")


@pytest.mark.parametrize(
    ("change", "first", "last"),
    [
        ({"timezone": "UTC"}, "01-05T06:00", "01-07T06:00"),
        ({"max_runs": 5}, "01-04T21:00", "01-08T21:00"),
        ({"until": "2027-01-05"}, "01-04T21:00", "01-04T21:00"),
        ({"missed": "skip"}, "01-04T21:00", "01-06T21:00"),
    ],
)
def test_one_field_can_change_alone(ann, change, first, last):
    ann.reschedule_hook(remind(ann, THREE_IN_TOKYO), change)
    hook = ann.hook("h-1")
    assert (hook.next_run_at, hook.schedule["until"]) == (utc(f"2027-{first}"), f"2027-{last}:00Z")


def test_a_condition_and_its_end_change_apart(ann):
    hook = remind(ann, {"when": {"idle": "ann", "seconds": 600}, "for_seconds": DAY})
    ann.reschedule_hook(hook, {"until": "2027-01-09T10:00"})
    assert ann.hook(hook).schedule["when"]["seconds"] == 600
    ann.reschedule_hook(hook, {"when": {"idle": "ann", "seconds": 60}})
    assert ann.hook(hook).schedule["until"] == "2027-01-09T10:00:00Z"


def test_a_hook_on_its_last_run_needs_a_new_end(broker, ann):
    hook = follow_up(ann, {"cron": "0 * * * *", "max_runs": 1})
    broker.advance(HOUR)
    with rejected("invalid_schedule") as caught:
        ann.reschedule_hook(hook, {"cron": "@daily"})
    assert "no runs left" in caught.value.detail


def test_the_command_keeps_the_hooks_zone_and_not_the_users(broker, intentd):
    remind(broker.owner, THREE_IN_TOKYO)
    said = intentd("hook", "reschedule", "h-1", "--cron", "0 8 * * *", env={"TZ": "Europe/Paris"})
    assert "last Thu 2027-01-07 08:00 Asia/Tokyo" in said
    assert "last Tue 2027-01-05 08:00" in intentd("hook", "reschedule", "h-1", "--max-runs", "1")
    assert "Say what changes" in intentd.fails("hook", "reschedule", "h-1", code=2)


def test_several_hooks_are_cancelled_at_once(broker, intentd):
    hooks = [remind(broker.owner) for _ in range(2)]
    intentd("hook", "cancel", *hooks)
    assert [broker.owner.hook(each).status for each in hooks] == ["cancelled"] * 2
