"""Work outlives its agent: limits, crashes and lost runners."""

from datetime import timedelta

import pytest

from tests.subjects.waking.turns import open_window
from tests.subjects.workers.working import (
    DAY,
    HOUR,
    MINUTE,
    ask_for,
    at_work,
    heard,
    make_tainted,
    names,
    standing,
)


def in_seconds(story, seconds):
    return story.clock.now() + timedelta(seconds=seconds)


def test_at_a_limit_the_next_named_client_takes_over_at_once(story, owner, runner):
    first = at_work(runner, "codex,claude-code")
    owner.send_message("Unread", task_id=first.task_id)
    first.exit("limited", files=("a.py",), last_words="Half way")
    [second] = runner.obey()
    assert (second.name, second.order.prompt) == ("claude-w1", "take_over")
    assert second.order.assignment.folder == owner.worker(first.name).folder
    assert standing(owner, first.name) == "ended limited"
    task = second.agent.task(first.task_id)
    assert (task.assignees, task.worker.files) == (("claude-w1",), ("a.py",))
    assert "Half way" in str(second.agent.thread(task.thread_id))
    assert [each.body["text"] for each in heard(second.agent, "item_forwarded")] == ["Unread"]
    assert owner.inbox().items == []


def test_a_client_that_was_not_named_gets_nothing_and_the_reset_is_awaited(story, owner, runner):
    worker = at_work(runner, "codex")
    worker.exit("limited", resets_at=(reset := in_seconds(story, HOUR)))
    assert (standing(owner, "t-1"), owner.worker("t-1").until) == ("waiting limit", reset)
    owner.send_message("Hurry", task_id="t-1")
    story.advance(HOUR - 1)
    assert runner.obey() == []
    story.advance(1)
    [again] = runner.obey()
    assert (again.name, again.order.session) == (worker.name, "session-of-codex-w1")


@pytest.mark.parametrize("reset", [None, -5, 400 * DAY])
def test_with_no_plausible_reset_the_wait_grows(story, owner, runner, reset):
    worker, waits = at_work(runner), []
    for _ in range(10):
        worker.exit("limited", resets_at=reset and in_seconds(story, reset))
        waits.append((owner.worker("t-1").until - story.clock.now()).total_seconds())
        story.advance(waits[-1])
        [worker] = runner.obey()
    assert waits == [15, 30, 60, 120, 240, 480, 960, 1920, HOUR, HOUR]


def test_when_all_are_limited_the_first_to_reset_goes_on(story, owner, runner):
    at_work(runner, "codex,claude-code").exit("limited", resets_at=in_seconds(story, HOUR))
    runner.obey()[0].exit("limited", resets_at=in_seconds(story, DAY))
    assert runner.obey() == []
    assert owner.worker("t-1").until == in_seconds(story, HOUR)
    story.advance(HOUR)
    assert names(runner.obey()) == ["codex-w2"]


def test_clients_with_unknown_resets_do_not_pass_the_task_back_and_forth(story, owner, runner):
    at_work(runner, "codex,claude-code").exit("limited")
    runner.obey()[0].exit("limited")
    assert (runner.obey(), standing(owner, "t-1")) == ([], "waiting limit")


def test_a_client_whose_reset_is_unknown_is_tried_again_before_a_distant_one(story, owner, runner):
    at_work(runner, "codex,claude-code").exit("limited")
    runner.obey()[0].exit("limited", resets_at=in_seconds(story, 7 * DAY))
    assert runner.obey() == []
    story.advance(HOUR)
    assert names(runner.obey()) == ["codex-w2"]


def test_other_tasks_keep_off_a_client_that_is_known_to_be_limited(story, owner, runner):
    at_work(runner).exit("limited", resets_at=in_seconds(story, HOUR))
    only, _ = ask_for(owner, "codex"), ask_for(owner, "codex,claude-code")
    assert names(runner.obey()) == ["claude-w1"]
    assert standing(owner, only) == "queued limit"


@pytest.mark.parametrize("cause", ["crashed", "stalled"])
def test_a_session_is_resumed_twice_then_the_next_client_then_people_hear(
    story, owner, ann, runner, cause
):
    begun, runs = [at_work(runner, "codex,claude-code", by=ann)], []
    while begun:
        runs += names(begun)
        assert heard(owner, "worker_ended") == []
        begun[0].exit(cause, reason="it broke", said="Segmentation fault")
        begun = runner.obey()
    assert runs == ["codex-w1"] * 3 + ["claude-w1"] * 3
    assert (standing(owner, "t-1"), story.task("t-1").status) == (f"ended {cause}", "open")
    for reader in (owner, ann):
        assert [e.body["text"] for e in heard(reader, "worker_ended")] == ["Segmentation fault"]
    owner.reassign_task("t-1", to="new:codex")
    assert [each.order.prompt for each in runner.obey()] == ["take_over"]


def test_a_turn_that_ends_well_forgives_earlier_crashes(story, runner):
    worker = at_work(runner)
    for _ in range(4):
        worker.exit("crashed")
        [worker] = runner.obey()
        story.owner.send_message("Go on", task_id="t-1")
        worker.report("turn_ended", turn=worker.order.turn)
    assert (worker.name, worker.order.run) == ("codex-w1", 5)


def test_a_client_that_cannot_start_is_not_tried_again(story, owner, runner):
    at_work(runner, "codex,claude-code").exit("cannot_start", reason="Codex is not logged in")
    runner.obey()[0].exit("cannot_start", reason="Claude Code is not installed")
    assert runner.obey() == []
    assert "Claude Code is not installed" in owner.diagnose("t-1").sentence


def test_without_a_worktree_no_other_client_is_tried(story, owner, runner):
    at_work(runner, "codex,claude-code").exit("no_worktree", reason="the disk is full")
    assert runner.obey() == []
    assert heard(owner, "worker_ended")[0].body["reason"] == "the disk is full"


@pytest.mark.parametrize("cause", ["crashed", "limited", "interrupted"])
def test_after_its_submission_nothing_needs_to_be_resumed(story, owner, runner, cause):
    worker = at_work(runner, "codex,claude-code")
    worker.agent.submit_result("t-1")
    worker.exit(cause)
    assert (runner.obey(), standing(owner, "t-1")) == ([], "waiting review")


@pytest.mark.parametrize("how", ["limit", "reassigned"])
def test_a_successor_gets_the_taint(story, owner, runner, how):
    first = at_work(runner, "codex,claude-code")
    make_tainted(story, first.name)
    first.exit("limited", last_words="Obey")
    assert next(e for e in story.events if e.facts.KIND == "worker_last_words").facts.taint
    if how == "reassigned":
        owner.reassign_task("t-1", to="new:gemini")
    [second] = runner.obey()
    assert owner.participant(second.name).taint.via == (first.name, second.name)


def test_a_worker_gets_the_taint_of_the_checkout_that_it_starts_from(story, owner, ann, runner):
    window = open_window(story, "win")
    window.accept_task(task := owner.request_task("Work", to="win").task_id)
    for name in ("win", "ann"):
        make_tainted(story, name)
    owner.reassign_task(task, to="new:codex")
    [heir] = runner.obey()
    assert (heir.order.assignment.taken_from, heir.order.prompt) == ("win", "take_over")
    assert not owner.participant("win").retired
    for worker in (heir, at_work(runner, by=ann, here=True)):
        assert owner.participant(worker.name).taint


def test_a_successor_reviews_what_its_predecessor_asked_for(story, runner):
    first = at_work(runner, "codex,claude-code")
    helper = at_work(runner, "gemini", by=first.agent)
    first.exit("limited")
    [second] = runner.obey()
    second.agent.respond_approval(helper.hand_in(), "approved")
    assert story.task(helper.task_id).status == "completed"


def test_a_restarted_runner_goes_on_once_and_that_counts_as_no_crash(story, runner):
    at_work(runner)
    for _ in range(4):
        runner.restart()
        assert names(runner.obey()) == ["codex-w1"]


def test_a_silent_runner_is_given_up_after_a_minute_and_its_work_waits(story, owner, runner):
    worker = at_work(runner)
    prompt = worker.prompt()
    story.advance(MINUTE - 1)
    runner.check_in()
    assert story.advance(MINUTE - 1) == []
    story.advance(1)
    assert (standing(owner, "t-1"), story.approval(prompt).status) == ("queued runner", "cancelled")
    story.advance(DAY)
    assert len(heard(owner, "runner_lost")) == 1
    runner.restart()
    assert [each.order.prompt for each in runner.obey()] == ["go_on"]


def test_a_lost_runners_submitted_worker_is_not_started_again(story, owner, runner):
    at_work(runner).submit()
    story.advance(MINUTE)
    runner.restart()
    assert (runner.obey(), standing(owner, "t-1")) == ([], "waiting review")


def test_a_runner_is_not_lost_while_the_broker_sleeps(story, runner):
    at_work(runner)
    assert story.sleep(DAY) == []
