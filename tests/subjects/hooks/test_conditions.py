import pytest

from tests.subjects.hooks.scheduling import (
    DAY,
    HOUR,
    MINUTE,
    follow_up,
    rejected,
    remind,
    runs,
    when,
)
from tests.support.observing import drain


def outcome(broker, hook):
    broker.advance(0)
    return broker.owner.hook(hook).status


@pytest.mark.parametrize(
    ("status", "after_each"),
    [
        ("in_progress", "completed completed completed"),
        ("submitted", "pending completed completed"),
        ("completed", "pending pending completed"),
        ("failed", "pending pending cancelled"),
    ],
)
def test_a_hook_waits_for_a_tasks_status(broker, ann, bob, held, status, after_each):
    hook = remind(ann, when(task_id=held, status=status))
    bob.report_progress(held)
    seen = [outcome(broker, hook)]
    review = bob.submit_result(held).approval_id
    seen.append(outcome(broker, hook))
    ann.respond_approval(review, "approved")
    assert [*seen, outcome(broker, hook)] == after_each.split()
    assert len(runs(broker, hook)) == (status != "failed")


@pytest.mark.parametrize(
    ("end", "status"),
    [
        ("approved", "completed"),
        ("rejected", "completed"),
        ("expired", "cancelled"),
        ("withdrawn", "cancelled"),
    ],
)
def test_a_hook_waits_for_a_decision(broker, ann, end, status):
    approval = ann.request_approval("Deploy?", ttl_seconds=HOUR).approval_id
    hook = remind(ann, when(approval_id=approval))
    assert outcome(broker, hook) == "pending"
    if end == "expired":
        broker.advance(HOUR)
    elif end == "withdrawn":
        ann.cancel_approval(approval)
    else:
        broker.owner.respond_approval(approval, end)
    assert outcome(broker, hook) == status


def test_a_hook_waits_for_a_thread_to_be_ended(broker, ann, bob):
    thread = ann.send_message("hello", to="bob").thread_id
    hook = remind(bob, when(thread_ended=thread), thread_id=thread)
    assert outcome(broker, hook) == "pending"
    ann.end_thread(thread)
    assert outcome(broker, hook) == "completed"


@pytest.mark.parametrize("break_in", ["an intent", "typing", "sleep"])
def test_idleness_starts_afresh(broker, ann, break_in):
    hook = remind(ann, when(idle="owner", seconds=2 * MINUTE))
    broker.advance(MINUTE)
    if break_in == "an intent":
        broker.owner.send_message("still here", to="ann")
    elif break_in == "typing":
        ann.signal("turn_started", by_human=True)
    else:
        broker.sleep(HOUR)
    broker.advance(2 * MINUTE - 1)
    assert outcome(broker, hook) == "pending"
    broker.advance(1)
    assert outcome(broker, hook) == "completed"


def test_a_condition_that_outlasts_until_cancels_and_wakes_its_author(broker, ann, held):
    hook = follow_up(ann, when(task_id=held))
    broker.advance(DAY - 1)
    drain(ann)
    assert outcome(broker, hook) == "pending"
    broker.advance(1)
    assert outcome(broker, hook) == "cancelled"
    assert "until" in ann.hook(hook).reason
    assert ann.await_wake(0)


def test_what_holds_already_fires_at_once_and_what_cannot_is_rejected(broker, ann, held):
    ann.cancel_task(held)
    assert outcome(broker, remind(ann, when(task_id=held, status="cancelled"))) == "completed"
    with rejected("invalid_schedule") as caught:
        remind(ann, when(task_id=held, status="completed"))
    assert "cancelled" in caught.value.detail
