"""The landing queue: one at a time, only what has passed, and a log that agrees with git."""

import pytest

from tests.support.refusals import refused

MOVED = "e" * 40


@pytest.fixture(autouse=True)
def cleared(story, road):
    road.set(auto=True)
    road.through_checks()


def test_a_branch_may_move_only_to_the_tree_that_passed(story, road, runner):
    work = runner.step("t-1")
    with refused("wrong_state"):
        work.begin_landing(tip=MOVED)
    work.check(tip=MOVED).land(tip=MOVED)
    assert road.change().landed == work.commit


def test_a_check_that_is_added_meanwhile_must_pass_too(story, road, runner):
    road.set(checks=["make test", "make lint"])
    road.decide()  # it was cleared by rules that no longer hold
    with refused("wrong_state"):
        runner.step("t-1").begin_landing()
    runner.step("t-1").check().land()
    assert [each.command for each in road.change().checks] == ["make test", "make lint"]


def test_one_lands_at_a_time_and_one_that_is_held_lets_the_next_past(story, road, runner):
    road.through_checks()
    assert runner.step("t-2") is None
    for _ in range(2):
        runner.step("t-1").report("held", text="a.py is in the way.")
    assert [each.kind for each in story.owner.inbox().items] == ["change_held"]
    assert road.change().waits_for == "a.py is in the way."
    runner.step("t-2").land()
    runner.step("t-1").land()
    assert road.change().waits_for is None


def test_a_pause_holds_landing(story, road, runner):
    story.owner.pause()
    assert runner.step("t-1") is None and "paused" in road.change().waits_for
    story.owner.resume()
    assert runner.step("t-1")


def test_a_task_that_is_cancelled_before_its_leave_does_not_land(story, road, runner):
    work = runner.step("t-1")
    story.owner.cancel_task("t-1")
    work.land()
    assert (road.change().stage, road.change().landed) == ("withdrawn", None)


@pytest.mark.parametrize("has_moved", [True, False])
def test_after_its_leave_the_log_says_what_happened_even_to_a_cancelled_task(
    story, road, runner, has_moved
):
    commit = runner.step("t-1").begin_landing().commit
    story.owner.cancel_task("t-1")
    runner.restart()
    work = runner.step("t-1")
    assert (work.step.action, work.step.attempt) == ("settle", commit)
    work.report("landed" if has_moved else "not_landed", commit=commit)
    assert road.change().landed == (commit if has_moved else None)
    assert runner.step("t-1") is None


def test_a_newer_submission_waits_until_an_earlier_attempt_is_settled(story, road, runner):
    commit = runner.step("t-1").begin_landing().commit
    story.owner.send_message("One more thing.", task_id="t-1")
    work = road.submit()
    assert work.step.action == "settle"
    work.report("landed", commit=commit).report("landed", commit=commit)
    assert [each.status for each in story.task("t-1").submissions] == ["approved", "cancelled"]
    assert [each.facts.KIND for each in story.log].count("change_landed") == 1


def test_a_dependent_builds_on_what_was_left_on_a_branch_also_through_a_plain_task(
    story, road, runner, bob
):
    plain = story.owner.request_task("Look", to="bob", depends_on=["t-1"]).task_id
    road.request(depends_on=[plain])
    commit = runner.step("t-1").land(branch="intentd/t-1").commit
    bob.accept_task(plain)
    story.owner.respond_approval(bob.submit_result(plain).approval_id, "approved")
    [worker] = runner.obey()
    assert worker.order.assignment.builds_on == (commit,)
