import pytest

from tests.subjects.hooks.scheduling import (
    DAY,
    HOUR,
    IN_AN_HOUR,
    follow_up,
    hourly,
    remind,
    runs,
    steps,
    used,
)
from tests.support.observing import drain, unread_kinds


def open_task(author, schedule=IN_AN_HOUR, to=None, **params):
    params = {"title": "Nightly audit", "to": to or {"roles": ["coder"]}, **params}
    return author.schedule_hook("request_task", params, schedule).hook_id


def test_a_reminder_carries_its_params_and_is_complete_once_delivered(broker, ann, bob):
    hook = remind(ann, target=" @Bob")
    broker.advance(HOUR)
    [item] = bob.inbox().items
    assert (item.kind, item.hook_id, item.body["author"]) == ("hook_fired", hook, "ann")
    assert item.body["params"]["subject"] == "Interview"
    assert steps(broker, hook) == ["pending", "running", "completed"]
    assert ann.inbox().items == []


def test_a_follow_up_wakes_its_author_and_runs_until_that_item_is_acked(broker, ann, bob):
    hook = follow_up(ann)
    earlier = bob.send_message("fyi", to="ann", wake=False)
    assert ann.await_wake(0) is None
    broker.advance(HOUR)
    assert ann.await_wake(0)
    ann.ack(earlier.event_id)
    assert ann.hook(hook).status == "running"
    drain(ann)
    assert steps(broker, hook) == ["pending", "running", "completed"]


def test_a_follow_up_that_is_never_acked_fails_but_not_while_the_broker_is_down(broker, ann):
    hook = follow_up(ann)
    broker.advance(HOUR)
    broker.sleep(DAY)
    broker.advance(HOUR - 1)
    assert ann.hook(hook).status == "running"
    broker.advance(1)
    assert ann.hook(hook).status == "failed"
    assert unread_kinds(ann) == ["hook_fired", "hook_failed"]


def test_a_task_hook_opens_its_authors_task_for_whoever_matches_by_then(broker, ann):
    hook = open_task(ann, text="All of it", deliverables=["report"], assignment="pick")
    late_comer = broker.join("dan", "coder", project="app")
    broker.advance(HOUR)
    [offer] = late_comer.inbox().items
    task = ann.task(offer.task_id)
    assert (task.requester, task.title, task.text) == ("ann", "Nightly audit", "All of it")
    assert (task.deliverables, task.assignment) == (("report",), "pick")
    assert ann.hook(hook).status == "completed"
    assert hook in {event.hook_id for event in ann.lineage(task.task_id).items}


WAKERS = {
    "follow_up": lambda ann: follow_up(ann, hourly(10)),
    "remind": lambda ann: remind(ann, hourly(10), target="bob"),
    "request_task": lambda ann: open_task(ann, hourly(10)),
}


@pytest.mark.parametrize("kind", WAKERS)
def test_a_recurring_hook_that_nobody_acks_ends_after_three_runs(broker, ann, bob, kind):
    hook = WAKERS[kind](ann)
    for _ in range(6):
        broker.advance(HOUR)
    assert (ann.hook(hook).status, len(runs(broker, hook))) == ("failed", 3)
    assert unread_kinds(broker.owner) == ["hook_failed"]
    assert used(ann) == {"01-04": (0, 6000)}


@pytest.mark.parametrize("kind", WAKERS)
def test_one_ack_in_three_keeps_a_recurring_hook_alive(broker, ann, bob, kind):
    hook = WAKERS[kind](ann)
    for number in range(10):
        broker.advance(HOUR)
        if number % 3 == 0:
            drain(ann, bob)
    assert steps(broker, hook) == ["pending", "running"] * 10 + ["completed"]


def test_a_humans_recurring_reminder_needs_no_ack(broker, ann):
    hook = remind(ann, hourly(5))
    for _ in range(5):
        broker.advance(HOUR)
    assert unread_kinds(broker.owner) == ["hook_fired"] * 5
    assert ann.hook(hook).status == "completed"


def test_a_pause_fails_no_hook(broker, ann):
    broker.owner.pause()
    hooks = follow_up(ann), follow_up(ann, hourly(9))
    for _ in range(6):
        broker.advance(HOUR)
    assert "failed" not in [ann.hook(each).status for each in hooks]


def test_a_window_gets_time_to_answer_after_a_pause(broker, ann):
    broker.owner.pause()
    hooks = follow_up(ann), follow_up(ann, hourly(9))
    for _ in range(5):
        broker.advance(HOUR)
    broker.advance(HOUR - 1)
    broker.owner.resume()
    broker.advance(1)
    assert "failed" not in [ann.hook(each).status for each in hooks]
