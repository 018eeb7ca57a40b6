import pytest

from tests.subjects.hooks.scheduling import (
    HOUR,
    IN_AN_HOUR,
    MINUTE,
    config,
    follow_up,
    hourly,
    rejected,
    remind,
    runs,
    steps,
    used,
    when,
)
from tests.support.observing import drain, last_event_id
from tests.support.refusals import refused


def test_the_checks_run_in_order_and_each_rejection_is_stored_once(broker, ann, eve):
    broker.restart(config=config(min_spacing_seconds=120))
    asked = {"kind": "remnd", "params": {}, "schedule": {}, "token_estimate": 10**6}
    for code, mended in [
        ("unknown_hook_kind", {"kind": "remind"}),
        ("invalid_params", {"params": {"target": "eve", "subject": "Hi"}}),
        ("invalid_schedule", {"schedule": {"cron": "* * * * *", "max_runs": 2}}),
        ("not_permitted", {"params": {"target": "ann", "subject": "Hi"}}),
        ("too_frequent", {"schedule": hourly(2)}),
        ("over_budget", {"token_estimate": 1}),
    ]:
        with rejected(code) as first:
            ann.schedule_hook(**asked, intent_id=code)
        stored = last_event_id(broker)
        with rejected(code) as repeat:
            ann.schedule_hook(**asked, intent_id=code)
        assert repeat.value.to_problem() == first.value.to_problem()
        assert last_event_id(broker) == stored

        hook = ann.hook(first.value.extra["hook_id"])
        assert (hook.code, hook.hint, hook.next_run_at) == (code, first.value.hint, None)
        assert first.value.detail in hook.reason
        assert steps(broker, hook.hook_id) == ["rejected"]
        assert used(ann) == {}
        asked |= mended
    assert ann.hook(ann.schedule_hook(**asked).hook_id).status == "pending"


@pytest.mark.parametrize(
    ("kind", "params", "code", "cause"),
    [
        ("folow_up", {}, "unknown_hook_kind", "`follow_up`?"),
        ("", {}, "unknown_hook_kind", "request_task"),
        ("k" * 100_000, {}, "unknown_hook_kind", "request_task"),
        ("follow_up", {"prompt": " "}, "invalid_params", "prompt"),
        ("follow_up", {"prompt": "x", "target": "bob"}, "invalid_params", "target"),
        ("follow_up", {"prompt": "x", "y" * 100_000: 1}, "invalid_params", "unknown"),
        ("remind", {"target": "bbo", "subject": "x"}, "invalid_params", "bob"),
        ("remind", {"target": "@", "subject": "x"}, "invalid_params", "blank"),
        ("request_task", {"title": "x"}, "invalid_params", "`to`"),
        ("request_task", {"title": " ", "to": {"broadcast": True}}, "invalid_params", "title"),
    ],
    ids=range(10),
)
def test_a_bad_kind_or_param_is_named(ann, bob, kind, params, code, cause):
    with rejected(code) as caught:
        ann.schedule_hook(kind, params, IN_AN_HOUR)
    assert cause in caught.value.detail + caught.value.hint


def test_a_repeat_gives_the_first_hook_even_when_its_time_has_passed(broker, ann):
    schedule = {"at": "2027-01-04T10:00"}
    hook = remind(ann, schedule, intent_id="once")
    broker.restart(down_seconds=2 * HOUR)
    assert remind(ann, schedule, intent_id="once") == hook
    with refused("intent_id_reused"):
        remind(ann, IN_AN_HOUR, intent_id="once")


def test_cadence_counts_the_gap_across_midnight(broker, ann):
    broker.restart(config=config(min_spacing_seconds=2 * HOUR))
    assert remind(ann, {"cron": "0 1,23 * * *", "max_runs": 4})
    with rejected("too_frequent"):
        remind(ann, {"cron": "0 0,23 * * *", "max_runs": 4})


def test_a_chain_of_follow_ups_keeps_its_distance(broker, ann, held):
    follow_up(ann, {"after_seconds": 1})
    broker.advance(1)
    drain(ann)
    with rejected("too_frequent"):
        follow_up(ann, {"after_seconds": MINUTE - 1})
    spaced = follow_up(ann, {"after_seconds": MINUTE})
    with rejected("too_frequent"):
        ann.reschedule_hook(spaced, {"after_seconds": 1})

    true_already = follow_up(ann, when(task_id=held, status="assigned"))
    broker.advance(MINUTE - 1)
    assert runs(broker, true_already) == []
    broker.advance(1)
    assert len(runs(broker, true_already)) == 1


def test_pending_hooks_are_capped_for_each_agent_and_not_for_humans(broker, ann, bob):
    broker.restart(config=config(max_pending=2))
    first, _ = remind(ann), remind(ann, {"after_seconds": 1})
    with rejected("too_frequent"):
        remind(ann)
    ann.reschedule_hook(first, IN_AN_HOUR)
    assert all([remind(bob), *(remind(broker.owner) for _ in range(3))])
    ann.cancel_hook(first)
    broker.advance(1)
    assert all([remind(ann), remind(ann)])
