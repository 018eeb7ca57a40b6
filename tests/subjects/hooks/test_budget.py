from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from intentd.client import Refusal
from tests.subjects.hooks.scheduling import (
    DAY,
    HOUR,
    config,
    follow_up,
    rejected,
    remind,
    runs,
    used,
    when,
)
from tests.support.observing import drain

DAILY = 200_000
TOMORROW = {"after_seconds": DAY}


@pytest.mark.parametrize(("estimate", "cost"), [(None, 2000), (1, 2000), (2001, 2001)])
def test_each_run_reserves_at_least_the_floor_on_its_day(ann, estimate, cost):
    follow_up(ann, {"cron": "0 6,18 * * *", "max_runs": 4}, token_estimate=estimate)
    assert used(ann) == {"01-04": (cost, 0), "01-05": (2 * cost, 0), "01-06": (cost, 0)}


def test_days_are_those_of_the_brokers_zone_not_the_schedules(start_broker):
    ann = start_broker(config(timezone="Asia/Shanghai")).join("ann")
    follow_up(ann, {"cron": "0 15,16 * * *", "max_runs": 2, "timezone": "UTC"})
    assert used(ann) == {"01-04": (2000, 0), "01-05": (2000, 0)}


def test_a_day_fills_to_the_token_and_one_full_day_rejects_the_whole_hook(ann, bob):
    follow_up(ann, TOMORROW, token_estimate=DAILY - 2000)
    with rejected("over_budget") as caught:
        follow_up(ann, {"cron": "0 12 * * *", "max_runs": 3}, token_estimate=2001)
    assert "2027-01-05" in caught.value.detail
    follow_up(ann, TOMORROW)
    follow_up(bob, TOMORROW)
    assert used(ann) == {"01-05": (DAILY, 0)}


def test_humans_have_no_budget_and_reminding_one_costs_nothing(broker, ann):
    remind(ann, token_estimate=10**9)
    remind(broker.owner, target="ann", token_estimate=10**9)
    broker.advance(HOUR)
    assert len(ann.inbox().items) == len(broker.owner.inbox().items) == 1
    assert used(ann) == {}


def test_a_conditional_hook_reserves_on_the_day_of_admission(broker, ann, held):
    hook = follow_up(ann, when(task_id=held, status="cancelled"))
    assert used(ann) == {"01-04": (2000, 0)}
    broker.advance(20 * HOUR)
    ann.cancel_task(held)
    broker.advance(0)
    assert (ann.hook(hook).status, used(ann)) == ("running", {})


def test_a_move_takes_its_reservation_along_and_a_cancel_releases_it(ann):
    hook = follow_up(ann, token_estimate=DAILY)
    ann.reschedule_hook(hook, {"after_seconds": 2 * HOUR})
    ann.reschedule_hook(hook, TOMORROW)
    assert used(ann) == {"01-05": (DAILY, 0)}
    ann.cancel_hook(hook)
    assert used(ann) == {}


@pytest.mark.parametrize("named", [True, False])
def test_usage_replaces_the_estimate_but_never_stops_an_admitted_hook(broker, ann, named):
    first, second = follow_up(ann, token_estimate=5000), follow_up(ann, {"after_seconds": 2 * HOUR})
    broker.advance(HOUR)
    assert used(ann) == {"01-04": (2000, 5000)}
    drain(ann)
    ann.report_usage(
        input_tokens=DAILY, output_tokens=7, cached_tokens=99, hook_id=first if named else None
    )
    ann.report_usage(input_tokens=1000)
    assert used(ann) == {"01-04": (2000, DAILY + 7)}
    with rejected("over_budget"):
        follow_up(ann)
    broker.advance(HOUR)
    assert len(runs(broker, second)) == 1


def test_a_turn_that_only_passed_a_run_by_leaves_its_estimate(broker, ann):
    follow_up(ann)
    broker.advance(HOUR)
    assert ann.signal("tool_finished").notice
    drain(ann)
    ann.report_usage(input_tokens=90_000)
    assert used(ann) == {"01-04": (0, 2000)}


def test_a_turn_replaces_the_estimates_of_all_the_runs_that_it_read(broker, ann):
    follow_up(ann, token_estimate=50_000)
    follow_up(ann, token_estimate=70_000)
    broker.advance(HOUR)
    drain(ann)
    ann.report_usage(input_tokens=900)
    assert used(ann) == {"01-04": (0, 900)}


def test_a_run_passed_by_is_not_refunded_by_a_later_turn(broker, ann):
    follow_up(ann)
    follow_up(ann, {"after_seconds": 2 * HOUR})
    broker.advance(HOUR)
    assert ann.signal("tool_finished").notice
    drain(ann)
    ann.report_usage(input_tokens=90_000)
    broker.advance(HOUR)
    drain(ann)
    ann.report_usage(input_tokens=7)
    assert used(ann) == {"01-04": (0, 2007)}


def test_admissions_at_once_never_overdraw(ann):
    def admit(_):
        with suppress(Refusal):
            return follow_up(ann, token_estimate=30_000)

    with ThreadPoolExecutor(10) as pool:
        assert len(list(filter(None, pool.map(admit, range(20))))) == 6
    assert used(ann) == {"01-04": (180_000, 0)}
