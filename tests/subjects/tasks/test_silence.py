"""Stale tasks and leases."""

import pytest

from tests.support.observing import unread_kinds
from tests.support.refusals import refused


@pytest.fixture
def leased(ann, bob, cat):
    task = ann.request_task("Work", to="role:coder", lease_seconds=100).task_id
    bob.accept_task(task)
    return task


def assert_lapses_after(seconds, story, task):
    story.advance(seconds - 1)
    assert story.owner.task(task).assignees == ("bob",)
    story.advance(1)
    assert story.owner.task(task).status == "open"


def test_a_closed_window_changes_no_state_and_its_task_is_later_flagged_once(story, held, ann, bob):
    bob.signal("session_ended")
    story.advance(1799)
    assert not ann.task(held).stale
    for seconds in (1, 1800, 86400):
        story.advance(seconds)
        task = ann.task(held)
        assert (task.status, task.assignees, task.stale) == ("assigned", ("bob",), True)
    assert unread_kinds(ann).count("task_stalled") == 1
    bob.report_progress(held)
    assert not ann.task(held).stale


def test_a_lapsed_lease_reopens_the_task_with_its_history(story, leased, ann, bob, cat):
    note = bob.report_progress(leased, "Half way")
    assert_lapses_after(100, story, leased)
    assert story.kinds == ["lease_expired", "task_offered"]
    assert unread_kinds(ann)[-1] == unread_kinds(bob)[-1] == "lease_expired"
    assert unread_kinds(cat)[-1] == "task_offered"
    with refused("not_assignee"):
        bob.submit_result(leased)
    cat.accept_task(leased)
    assert note.event_id in [item.event_id for item in cat.thread(note.thread_id).items]


def test_any_request_of_the_holders_renews_the_lease_and_nobody_elses(story, leased, ann, bob):
    for _ in range(3):
        story.advance(90)
        bob.me()
    story.advance(50)
    ann.send_message("Still there?", task_id=leased)
    assert_lapses_after(50, story, leased)


@pytest.mark.parametrize("pause", ["blocked", "submitted", "asleep"])
def test_a_lease_does_not_run_during_a_pause_and_starts_afresh(story, leased, ann, bob, pause):
    story.advance(90)
    if pause == "blocked":
        bob.ask_clarification(leased, "Which?")
        story.advance(5000)
        ann.answer_clarification(leased, "That.")
    elif pause == "submitted":
        review = bob.submit_result(leased).approval_id
        story.advance(5000)
        ann.respond_approval(review, "rejected")
    else:
        story.sleep(5000)
    assert_lapses_after(100, story, leased)


def test_a_lease_does_not_run_while_the_broker_is_down_and_starts_afresh(broker, leased):
    broker.advance(90)
    broker.restart(down_seconds=5000)
    assert_lapses_after(100, broker, leased)


def test_a_lease_longer_than_the_stale_time_flags_first_and_lapses_later(story, ann, bob):
    task = ann.request_task("Work", to="bob", lease_seconds=3000).task_id
    bob.accept_task(task)
    story.advance(1800)
    assert ann.task(task).stale
    assert_lapses_after(1200, story, task)
